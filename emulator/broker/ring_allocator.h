#pragma once

#include "emulator/broker/shared_memory.h"
#include "emulator/fabric/shm_directory.h"
#include "emulator/os/fd.h"

namespace urxe::broker {

// Keeps the ShmDirectory, and makes the rings between those that it lists.
class RingAllocator {
 public:
  Result<Fd> OpenDirectory();
  // Returns `peer`, or a new one for kNone. The directory must have been opened.
  fabric::ShmPeer Enter(fabric::ShmPeer peer, uint32_t range);
  void Remove(fabric::ShmPeer peer);

  // The memory of a link::ShmRing.
  static Result<Fd> MakeRing();

 private:
  fabric::ShmDirectory& Directory() { return *directory_.Get(); }

  FabricMemory<fabric::ShmDirectory> directory_;
  uint32_t peers_ever_ = 0;
};

}  // namespace urxe::broker
