#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "emulator/wire/cm_message.h"

namespace urxe::fabric {

// The CM messages that end a process's connections, in memory shared with the broker, which
// sends them if the process dies.
struct PendingDisconnects {
  static constexpr uint32_t kCapacity = 1 << 16;  // As many ids as librdmacm can index.

  // These messages have no private data, so the packet is zeros after `head`.
  struct Packet {
    wire::Route route;
    std::array<std::byte, 64> head;
    // For a REJ only: the sender's id, and the peer's QP if known. The broker needs them if an
    // unread REP or RTU calls for another message.
    wire::CommId rejecter;
    wire::Qpn peer_qpn;
  };

  // Double-buffered, so that the current packet is complete at every instant.
  struct Entry {
    const Packet* Current() const;
    void Set(const wire::Route& route, const wire::CmMessage& last_message);
    void Clear() { current = 0; }

    std::atomic<uint8_t> current;  // The index plus one; 0 for none.
    std::array<Packet, 2> packets;
  };

  std::atomic<uint32_t> ever_used;
  std::array<Entry, kCapacity> entries;
};

}  // namespace urxe::fabric
