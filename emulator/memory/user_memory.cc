#include "emulator/memory/user_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>

#include "emulator/memory/fault_guard.h"

namespace urxe::memory {
namespace {

template <typename T>
std::atomic_ref<T> AtomicAt(uintptr_t address) {
  return std::atomic_ref<T>(*reinterpret_cast<T*>(address));
}

// Stores the last sizeof(Tail) bytes after all the others.
template <typename Tail>
void StoreWithTail(uintptr_t to, std::span<const std::byte> from) {
  const size_t body = from.size() - sizeof(Tail);
  std::memcpy(reinterpret_cast<void*>(to), from.data(), body);
  Tail tail;
  std::memcpy(&tail, &from[body], sizeof(Tail));
  AtomicAt<Tail>(to + body).store(tail, std::memory_order_release);
}

template <typename Tail>
bool EndsIn(uintptr_t to, size_t size) {
  return size >= sizeof(Tail) && (to + size) % sizeof(Tail) == 0;
}

uintptr_t PageStart(uintptr_t address) { return address & -static_cast<uintptr_t>(getpagesize()); }

}  // namespace

bool Load(uintptr_t from, std::span<std::byte> to) {
  if (to.empty()) return true;
  return from != 0 &&
         Guarded([&] { std::memcpy(to.data(), reinterpret_cast<const void*>(from), to.size()); });
}

bool Store(uintptr_t to, std::span<const std::byte> from) {
  if (from.empty()) return true;
  return to != 0 && Guarded([&] {
           if (EndsIn<uint64_t>(to, from.size())) return StoreWithTail<uint64_t>(to, from);
           if (EndsIn<uint32_t>(to, from.size())) return StoreWithTail<uint32_t>(to, from);
           return StoreWithTail<uint8_t>(to, from);
         });
}

std::optional<uint64_t> CompareSwap(uintptr_t word, uint64_t compare, uint64_t swap) {
  if (!Guarded([&] { AtomicAt<uint64_t>(word).compare_exchange_strong(compare, swap); })) return {};
  return compare;
}

std::optional<uint64_t> FetchAdd(uintptr_t word, uint64_t add) {
  uint64_t original = 0;
  if (!Guarded([&] { original = AtomicAt<uint64_t>(word).fetch_add(add); })) return {};
  return original;
}

bool FaultIn(UserRange range, bool writable) {
  return range.start != 0 && Guarded([&] {
           for (uintptr_t page = PageStart(range.start); page < range.start + range.size;
                page += getpagesize()) {
             auto* byte = reinterpret_cast<volatile uint8_t*>(std::max(page, range.start));
             if (writable) {
               __atomic_fetch_add(byte, 0, __ATOMIC_RELAXED);
             } else {
               __atomic_load_n(byte, __ATOMIC_RELAXED);
             }
           }
         });
}

Persisted Persist(UserRange range) {
  const uintptr_t start = PageStart(range.start);
  if (msync(reinterpret_cast<void*>(start), range.start + range.size - start, MS_SYNC) == 0) {
    return Persisted::kYes;
  }
  return errno == ENOMEM ? Persisted::kNotMapped : Persisted::kIoError;
}

}  // namespace urxe::memory
