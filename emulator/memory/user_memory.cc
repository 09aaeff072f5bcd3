#include "emulator/memory/user_memory.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>

#include "emulator/memory/fault_guard.h"
#include "emulator/os/annotations.h"

namespace urxe::memory {
namespace {

void* (*copy)(void*, const void*, size_t) = std::memcpy;
bool hidden;

// To a race detector, a device's accesses are those of no thread.
template <typename Access>
bool Dma(UserRange range, Access access) {
  IgnoreRacesOn(reinterpret_cast<void*>(range.start), range.size);
  const UnseenByTsan unseen;
  if (hidden) {
    const UnreportedByValgrind unreported;
    return range.start != 0 && Guarded(access);
  }
  return range.start != 0 && Guarded(access);
}

template <typename T>
std::atomic_ref<T> AtomicAt(uintptr_t address) {
  return std::atomic_ref<T>(*reinterpret_cast<T*>(address));
}

// Stores the last sizeof(Tail) bytes after all the others.
template <typename Tail>
void StoreWithTail(uintptr_t to, std::span<const std::byte> from) {
  const size_t body = from.size() - sizeof(Tail);
  copy(reinterpret_cast<void*>(to), from.data(), body);
  Tail tail;
  std::memcpy(&tail, &from[body], sizeof(Tail));
  AtomicAt<Tail>(to + body).store(tail, std::memory_order_release);
}

template <typename Tail>
bool EndsIn(uintptr_t to, size_t size) {
  return size >= sizeof(Tail) && (to + size) % sizeof(Tail) == 0;
}

// Returns what `change` does: the value that was there.
template <typename Change>
std::optional<uint64_t> ChangeWord(uintptr_t word, Change change) {
  MarkDefined(reinterpret_cast<void*>(word), sizeof(uint64_t));
  uint64_t original = 0;
  if (!Dma({word, sizeof(uint64_t)}, [&] { original = change(AtomicAt<uint64_t>(word)); }))
    return {};
  return original;
}

// Returns msync's errno.
int Sync(UserRange range, int flags) {
  // msync would take all of the address space for nothing at all.
  if (range.start == 0) return ENOMEM;
  auto* start = reinterpret_cast<void*>(range.Pages().start);
  const size_t size = range.End() - range.Pages().start;
  // valgrind takes msync for a read of every byte.
  IgnoreRacesOn(start, size);
  const UnreportedByValgrind unreported;
  return msync(start, size, flags) == 0 ? 0 : errno;
}

}  // namespace

bool Load(uintptr_t from, std::span<std::byte> to) {
  if (to.empty()) return true;
  return Dma({from, to.size()}, [&] {
    copy(to.data(), reinterpret_cast<const void*>(from), to.size());
    // Programs may send what they never initialised.
    MarkDefined(to.data(), to.size());
  });
}

bool Store(uintptr_t to, std::span<const std::byte> from) {
  if (from.empty()) return true;
  return Dma({to, from.size()}, [&] {
    if (EndsIn<uint64_t>(to, from.size())) return StoreWithTail<uint64_t>(to, from);
    if (EndsIn<uint32_t>(to, from.size())) return StoreWithTail<uint32_t>(to, from);
    return StoreWithTail<uint8_t>(to, from);
  });
}

std::optional<uint64_t> Digest(UserRange range, Hash hash) {
  uint64_t digest = 0;
  if (!Dma(range, [&] { digest = hash(reinterpret_cast<const void*>(range.start), range.size); }))
    return {};
  MarkDefined(&digest, sizeof(digest));
  return digest;
}

std::optional<uint64_t> CompareSwap(uintptr_t word, uint64_t compare, uint64_t swap) {
  return ChangeWord(word, [&](std::atomic_ref<uint64_t> atomic) {
    atomic.compare_exchange_strong(compare, swap);
    return compare;
  });
}

std::optional<uint64_t> FetchAdd(uintptr_t word, uint64_t add) {
  return ChangeWord(word, [&](std::atomic_ref<uint64_t> atomic) { return atomic.fetch_add(add); });
}

bool FaultIn(UserRange range, bool writable) {
  // Programs register whole pages, with whatever else the heap has in them.
  const UnreportedByValgrind unreported;
  return range.start != 0 && Guarded([&] {
           for (uintptr_t page = range.Pages().start; page < range.End(); page += PageSize()) {
             auto* start = reinterpret_cast<uint8_t*>(std::max(page, range.start));
             IgnoreRacesOn(start, 1);
             volatile uint8_t* byte = start;
             if (writable) {
               __atomic_fetch_add(byte, 0, __ATOMIC_RELAXED);
             } else {
               __atomic_load_n(byte, __ATOMIC_RELAXED);
             }
           }
         });
}

bool IsMapped(UserRange range) { return range.size == 0 || Sync(range, MS_ASYNC) == 0; }

bool HasLockedPages(UserRange range) { return Sync(range, MS_ASYNC | MS_INVALIDATE) == EBUSY; }

void HideAccessesFromSanitizers() {
  hidden = true;
  // libc's own, which no sanitizer has replaced.
  copy = reinterpret_cast<decltype(copy)>(dlsym(dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD), "memcpy"));
}

Persisted Persist(UserRange range) {
  const int error = Sync(range, MS_SYNC);
  if (error == 0) return Persisted::kYes;
  return error == ENOMEM ? Persisted::kNotMapped : Persisted::kIoError;
}

}  // namespace urxe::memory
