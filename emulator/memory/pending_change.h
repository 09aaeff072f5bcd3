#pragma once

#include <initializer_list>
#include <vector>

#include "emulator/memory/page_change.h"
#include "emulator/memory/pin.h"

namespace urxe::memory {

// A call that is about to take pages away or move them, but may fail. It holds no lock meanwhile,
// and only accesses to the moving pages wait for it.
class PendingChange {
 public:
  PendingChange(std::initializer_list<UserRange> lost, UserRange moving);

  // One of these must follow.
  void Undo();
  void Finish(uintptr_t moved_to);

 private:
  // So that the program gets its pages back even if their MR goes first.
  std::vector<Pin> lost_;
  std::vector<PageChange::Relocation> relocations_;
  uintptr_t origin_;
  UserRange in_transit_;
};

}  // namespace urxe::memory
