#include "emulator/broker/ring_allocator.h"

#include <fcntl.h>

#include "emulator/link/shm_ring.h"
#include "emulator/os/entropy.h"

namespace urxe::broker {

Result<Fd> RingAllocator::OpenDirectory() {
  return directory_.Open("urxe-directory", F_SEAL_FUTURE_WRITE);
}

fabric::ShmPeer RingAllocator::Enter(fabric::ShmPeer peer, uint32_t range) {
  if (peer == fabric::ShmPeer::kNone) peer = fabric::ShmPeer{++peers_ever_ * link::kRanges + range};
  Directory().shm_peers[range] = peer;
  return peer;
}

void RingAllocator::Remove(fabric::ShmPeer peer) {
  for (std::atomic<fabric::ShmPeer>& entry : Directory().shm_peers) {
    if (entry == peer) entry = fabric::ShmPeer::kNone;
  }
  ++Directory().changes;
}

Result<Fd> RingAllocator::MakeRing() {
  Mapping ring;
  auto file = ShareMemory("urxe-ring", sizeof(link::ShmRing), ring);
  Entropy random;
  if (file) ring.As<link::ShmRing>().salt = uint64_t{random()} << 32 | random() | 1;
  return file;
}

}  // namespace urxe::broker
