#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "emulator/memory/page_lock.h"

namespace urxe::memory {

// Keeps pinned pages through one call that changes the address space. Nothing in user space can
// hold a page but a mapping, so they get one of their own, where the device finds them from then
// on.
//
// Its ranges are of whole pages.
class PageChange : private PageLock {
 public:
  struct Relocation {
    UserRange source;
    uintptr_t place;
    bool source_is_empty;
  };

  std::vector<UserRange> PinnedIn(UserRange range) const { return Table().PinnedIn(range); }
  bool HasPins(UserRange range) const { return !PinnedIn(range).empty(); }

  // The range is about to lose its pages.
  void SetAside(UserRange range);
  // The same, if they will not be put back.
  void SetAsideForGood(UserRange range);
  // The same, for a call that reads the range first.
  void CopyAside(UserRange range);
  // The files that the range shares are about to lose its pages.
  void CopyFilesAside(UserRange range);
  // These two undo SetAside after a call that has failed.
  std::vector<Relocation> TakeRelocations() { return std::exchange(relocations_, {}); }
  void PutBack(const std::vector<Relocation>& relocations);

  // The range's pages are about to move. Returns where the table has them until they arrive, which
  // is empty if none is pinned.
  UserRange Depart(UserRange range);
  void Arrive(UserRange in_transit, uintptr_t to);

  // The range has lost its pages without warning. Those pins that it had by then get zeros, so
  // that at least they never reach the addresses' next owner.
  void Lost(UserRange range, PinId newest);

 private:
  void SetRunAside(UserRange run);
  bool MoveOut(UserRange run);
  void CopyOut(UserRange run);
  void Record(const Relocation& relocation);

  std::vector<Relocation> relocations_;
};

}  // namespace urxe::memory
