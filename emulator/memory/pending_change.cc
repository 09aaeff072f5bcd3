#include "emulator/memory/pending_change.h"

#include <utility>

namespace urxe::memory {

PendingChange::PendingChange(std::initializer_list<UserRange> lost, UserRange moving)
    : origin_(moving.start) {
  for (const UserRange range : lost) {
    const std::vector<UserRange> runs = PageChange().PinnedIn(range);
    for (const UserRange run : runs) lost_.emplace_back(DmaRange{run});
  }
  PageChange change;
  for (const UserRange range : lost) change.SetAside(range);
  relocations_ = change.TakeRelocations();
  in_transit_ = change.Depart(moving);
}

void PendingChange::Undo() {
  Finish(origin_);
  PageChange().PutBack(relocations_);
}

void PendingChange::Finish(uintptr_t moved_to) {
  if (in_transit_.size != 0) PageChange().Arrive(in_transit_, moved_to);
}

}  // namespace urxe::memory
