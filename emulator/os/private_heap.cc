#include "emulator/os/private_heap.h"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <mutex>
#include <new>

#include "emulator/os/pages.h"

// Null unless the program has LeakSanitizer, which must see our pointers to what libc has
// allocated.
extern "C" [[gnu::weak]] void RegisterRoot(const void* start,
                                           size_t size) __asm__("__lsan_register_root_region");
extern "C" [[gnu::weak]] void UnregisterRoot(const void* start,
                                             size_t size) __asm__("__lsan_unregister_root_region");

namespace urxe::private_heap {
namespace {

class Pages final : public std::pmr::memory_resource {
  void* do_allocate(size_t size, size_t /*alignment*/) override {
    auto* start = reinterpret_cast<void*>(MapZeroPages(size));
    if (start == nullptr) throw std::bad_alloc();
    if (RegisterRoot != nullptr) RegisterRoot(start, size);
    return start;
  }
  void do_deallocate(void* start, size_t size, size_t /*alignment*/) override {
    if (UnregisterRoot != nullptr) UnregisterRoot(start, size);
    UnmapPages(reinterpret_cast<uintptr_t>(start), size);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

struct Heap {
  Pages pages;
  std::pmr::unsynchronized_pool_resource pool{{.largest_required_pool_block = 16 << 10}, &pages};
};

// Before each block, since `delete` is not always told these.
struct Header {
  size_t size;
  size_t alignment;
};

std::mutex mutex;

// Never destroyed.
std::pmr::memory_resource& Pool() {
  alignas(Heap) static std::array<std::byte, sizeof(Heap)> room;
  static Heap* const heap = new (room.data()) Heap;
  return heap->pool;
}

}  // namespace

void* Allocate(size_t size, size_t alignment) {
  if (size > PTRDIFF_MAX) throw std::bad_alloc();
  alignment = std::max(alignment, sizeof(Header));
  size = (size + 2 * alignment - 1) & -alignment;
  const std::lock_guard lock(mutex);
  std::byte* block = static_cast<std::byte*>(Pool().allocate(size, alignment)) + alignment;
  new (block - sizeof(Header)) Header{size, alignment};
  return block;
}

void Free(void* block) noexcept {
  if (block == nullptr) return;
  const std::lock_guard lock(mutex);
  const auto [size, alignment] = static_cast<const Header*>(block)[-1];
  Pool().deallocate(static_cast<std::byte*>(block) - alignment, size, alignment);
}

void BeforeFork() { mutex.lock(); }

void AfterFork() { mutex.unlock(); }

}  // namespace urxe::private_heap
