#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "emulator/link/udp_socket.h"

namespace urxe::fabric {

// A process that takes packets through shared memory. The low bits are its first range of QPNs, and
// the others set it apart from earlier holders of that range.
enum class ShmPeer : uint32_t { kNone };

constexpr uint32_t FirstRangeOf(ShmPeer shm_peer) {
  return static_cast<uint32_t>(shm_peer) % link::kRanges;
}

// The processes that can be reached through shared memory. Only the broker can write it.
struct ShmDirectory {
  bool Has(ShmPeer shm_peer) const { return shm_peers[FirstRangeOf(shm_peer)] == shm_peer; }

  // Grows when a ShmPeer has gone.
  std::atomic<uint32_t> changes;
  // By range.
  std::array<std::atomic<ShmPeer>, link::kRanges> shm_peers;
};

}  // namespace urxe::fabric
