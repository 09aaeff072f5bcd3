// What glibc's allocator will do with pages. Its own munmap, mremap and brk cannot be intercepted.
#pragma once

#include <cstddef>
#include <cstdint>

#include "emulator/memory/user_memory.h"

namespace urxe::memory {

// One of its heaps, as it was at some moment.
struct Heap {
  // Of a thread's heap that cannot go away meanwhile.
  static Heap At(uintptr_t start);
  // The pages that it has given back since.
  UserRange Trimmed() const;

  uintptr_t start;    // 0 for the main one.
  uintptr_t end;      // 0 for one in which no page can be pinned.
  uintptr_t earlier;  // The start of its arena's previous heap, or 0.
};

// What malloc has returned.
class HeapBlock {
 public:
  explicit HeapBlock(const void* pointer);

  // Whether it has a mapping of its own. Else it is in a heap.
  bool IsMapped() const { return (size_ & kMapped) != 0; }
  // Of one that is not: at least all that was asked for, but for its last word.
  UserRange Bytes() const {
    return {header_ + 2 * sizeof(size_t), (size_ & ~kFlags) - 2 * sizeof(size_t)};
  }
  Heap Home() const;
  // Whether all before it in a thread's heap is free. Freeing it may then delete that heap, and go
  // on to trim the earlier ones.
  bool IsFirstInUse() const;

  // Of one that is mapped.
  UserRange Pages() const { return {header_ - offset_, offset_ + (size_ & ~kFlags)}; }
  UserRange HeaderPage() const { return UserRange{header_, 1}.Pages(); }
  // What realloc makes of its pages.
  size_t MappedSizeFor(size_t size) const;

 private:
  static constexpr size_t kPreviousInUse = 1;
  static constexpr size_t kMapped = 2;
  static constexpr size_t kOfThread = 4;
  static constexpr size_t kFlags = 7;

  uintptr_t header_;
  size_t size_;
  size_t offset_;  // Of the header in its mapping.
};

}  // namespace urxe::memory
