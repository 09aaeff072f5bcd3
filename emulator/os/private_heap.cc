#include "emulator/os/private_heap.h"

#include <algorithm>
#include <array>
#include <bit>
#include <memory_resource>
#include <mutex>
#include <new>
#include <utility>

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

// Before each block, since `delete` is not always told its size.
struct Header {
  size_t size;
  std::byte* start;
};

constexpr size_t kGrain = sizeof(Header);
constexpr size_t kLargestKept = 16 << 10;

// A pool resource would cost a third of what it takes to register a page.
struct Heap {
  Pages pages;
  std::pmr::monotonic_buffer_resource fresh{kLargestKept * 4, &pages};
  std::array<void*, kLargestKept / kGrain + 1> free_lists{};  // By size.
};

std::mutex mutex;

// Never destroyed.
Heap& TheHeap() {
  alignas(Heap) static std::array<std::byte, sizeof(Heap)> room;
  static Heap* const heap = new (room.data()) Heap;
  return *heap;
}

void* Take(size_t size) {
  const std::lock_guard lock(mutex);
  Heap& heap = TheHeap();
  if (size > kLargestKept) return heap.pages.allocate(size);
  void*& first = heap.free_lists[size / kGrain];
  if (first == nullptr) return heap.fresh.allocate(size, kGrain);
  return std::exchange(first, *static_cast<void**>(first));
}

}  // namespace

void* Allocate(size_t size, size_t alignment) {
  if (size > PTRDIFF_MAX) throw std::bad_alloc();
  alignment = std::max(alignment, kGrain);
  // Eight sizes to each power of two.
  const size_t step = std::max(kGrain, std::bit_floor(size + alignment) / 8);
  size = (size + alignment + step - 1) & -step;
  auto* start = static_cast<std::byte*>(Take(size));
  std::byte* block = start + (alignment - reinterpret_cast<uintptr_t>(start) % alignment);
  new (block - sizeof(Header)) Header{size, start};
  return block;
}

void Free(void* block) noexcept {
  if (block == nullptr) return;
  const auto [size, start] = static_cast<const Header*>(block)[-1];
  const std::lock_guard lock(mutex);
  if (size > kLargestKept) return TheHeap().pages.deallocate(start, size);
  new (start) void*(std::exchange(TheHeap().free_lists[size / kGrain], start));
}

void BeforeFork() { mutex.lock(); }

void AfterFork() { mutex.unlock(); }

}  // namespace urxe::private_heap
