#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "emulator/check/reporting.h"
#include "emulator/memory/dma_range.h"

namespace urxe::check {

// What the program has unmapped or freed while it was registered. It needs no other lock.
class ReleasedMemory {
 public:
  void OnUnmapping(memory::UserRange pages);
  // Keeps a block of the heap from the allocator, so that it is sure to be free for a while.
  // Returns the blocks that are to be given back now.
  std::vector<void*> Quarantine(memory::UserRange block);

  // Empty if the program still has all those pinned bytes. The place's stack may be unknown.
  std::optional<Place> WhereReleased(const memory::DmaRange& bytes);
  void AfterForkInChild();

 private:
  struct Released {
    memory::UserRange range;
    StackId stack;
  };

  std::mutex mutex_;
  std::deque<Released> unmapped_;
  std::map<uintptr_t, Released> freed_;
  std::deque<uintptr_t> freed_by_age_;
  size_t freed_bytes_ = 0;
};

}  // namespace urxe::check
