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
// A thread's heap is aligned to this, and begins with a HeapInfo.
constexpr size_t kLargestHeap = 64 << 20;

struct HeapInfo {
  uintptr_t arena;
  uintptr_t earlier;
  size_t size;
};

uintptr_t ProgramBreak() {
  return reinterpret_cast<uintptr_t>(
      std::atomic_ref(program_break).load(std::memory_order_relaxed));
}

uintptr_t EndNow(const Heap& heap) {
  if (heap.start == 0) return ProgramBreak();
  // An arena's first heap is never deleted, so it needs no guard.
  if (heap.earlier == 0) return Heap::At(heap.start).end;
  const size_t size = LoadStruct<HeapInfo>(heap.start).value_or(HeapInfo{}).size;
  return heap.start + (size <= kLargestHeap && size % PageSize() == 0 ? size : 0);
}

}  // namespace

Heap Heap::At(uintptr_t start) {
  const auto& info = *reinterpret_cast<const volatile HeapInfo*>(start);
  return {start, Pin::MayBeNear(start) ? start + info.size : 0, info.earlier};
}

UserRange Heap::Trimmed() const {
  if (end == 0) return {};
  const uintptr_t now = EndNow(*this);
  if (now >= end) return {};
  const uintptr_t first = UserRange{0, now}.Pages().End();
  return {first, UserRange{0, end}.Pages().End() - first};
}

HeapBlock::HeapBlock(const void* pointer)
    : header_(reinterpret_cast<uintptr_t>(pointer) - 2 * kWord),
      size_(static_cast<const size_t*>(pointer)[-1]),
      offset_(IsMapped() ? static_cast<const size_t*>(pointer)[-2] : 0) {}

Heap HeapBlock::Home() const {
  return (size_ & kOfThread) != 0 ? Heap::At(header_ & -kLargestHeap) : Heap{0, ProgramBreak()};
}

bool HeapBlock::IsFirstInUse() const {
  const size_t free_before =
      (size_ & kPreviousInUse) != 0 ? 0 : *reinterpret_cast<const size_t*>(header_);
  return (header_ - free_before) % kLargestHeap < PageSize();
}

size_t HeapBlock::MappedSizeFor(size_t size) const {
  const size_t chunk =
      std::max(4 * kWord, (std::min<size_t>(size, PTRDIFF_MAX) + 3 * kWord - 1) & -(2 * kWord));
  return UserRange{0, offset_ + chunk + kWord}.Pages().size;
}

}  // namespace urxe::memory
