#include "emulator/memory/glibc_heap.h"

#include <algorithm>
#include <atomic>

#include "emulator/memory/pin.h"
#include "emulator/memory/user_struct.h"

// The program break, as glibc last saw it.
extern "C" void* program_break __asm__("__curbrk");

namespace urxe::memory {
namespace {

constexpr size_t kWord = sizeof(size_t);
// A thread's heap is aligned to this, and has its size in its third word.
constexpr size_t kLargestHeap = 64 << 20;

uintptr_t EndOf(uintptr_t heap) {
  if (heap == 0)
    return reinterpret_cast<uintptr_t>(
        std::atomic_ref(program_break).load(std::memory_order_relaxed));
  const size_t size = LoadStruct<size_t>(heap + 2 * kWord).value_or(0);
  return heap + (size <= kLargestHeap && size % PageSize() == 0 ? size : 0);
}

}  // namespace

UserRange Heap::Trimmed() const {
  if (end == 0) return {};
  const uintptr_t now = EndOf(start);
  if (now >= end) return {};
  const uintptr_t first = UserRange{0, now}.Pages().End();
  return {first, UserRange{0, end}.Pages().End() - first};
}

HeapBlock::HeapBlock(const void* pointer)
    : header_(reinterpret_cast<uintptr_t>(pointer) - 2 * kWord),
      size_(static_cast<const size_t*>(pointer)[-1]),
      offset_(IsMapped() ? static_cast<const size_t*>(pointer)[-2] : 0) {}

Heap HeapBlock::Home() const {
  if ((size_ & kOfThread) == 0) return {0, EndOf(0)};
  const uintptr_t start = header_ & -kLargestHeap;
  return {start, Pin::MayBeNear(start) ? EndOf(start) : 0};
}

size_t HeapBlock::MappedSizeFor(size_t size) const {
  const size_t chunk =
      std::max(4 * kWord, (std::min<size_t>(size, PTRDIFF_MAX) + 3 * kWord - 1) & -(2 * kWord));
  return UserRange{0, offset_ + chunk + kWord}.Pages().size;
}

}  // namespace urxe::memory
