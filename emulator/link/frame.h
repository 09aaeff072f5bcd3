#pragma once

#include <cstdint>
#include <optional>

#include "emulator/wire/icrc.h"
#include "emulator/wire/packet.h"

namespace urxe::link {

// A packet on its way, whatever link carries it.
struct Frame {
  wire::Route route;
  wire::Bytes packet;  // At least a base header, and without the ICRC.
  wire::FlushIcrc flush_icrc = wire::FlushIcrc::kStandard;
  bool damaged = false;  // Then its ICRC is wrong.
  // Set on a CM message that came by way of the broker.
  std::optional<uint32_t> listener;
  bool late = false;  // It came before that listener did.
  int interface = 0;  // Where it arrived, if that is known.
  uint8_t count = 1;  // More for a train, which only a ring carries.
};

// Writes each packet of a train to the room that `buffer` returns, and gives its frame to `take`.
// What is no train yields nothing.
void Uncouple(const Frame& train, auto buffer, auto take) {
  const std::optional<wire::Packet> packets = wire::Parse(train.packet, train.count);
  Frame frame = train;
  frame.count = 1;
  for (uint32_t i = 0; packets && i < train.count; ++i) {
    const wire::MutableBytes room = buffer();
    frame.packet = room.first(wire::Encode(packets->Part(i), room));
    take(frame);
  }
}

// An IP multicast group on one interface.
struct Group {
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the defaulted operator.
  auto operator<=>(const Group&) const = default;

  wire::Address address;
  int interface;
};

class Listener {
 public:
  // The packet is valid only during the call. It may be too short to be one.
  virtual void OnFrame(const Frame& frame) = 0;

 protected:
  ~Listener() = default;
};

// The bytes that wait for a receiver, as its link counts them.
struct Backlog {
  bool IsFullerThan(Backlog other) const {
    return uint64_t{used} * other.capacity > uint64_t{other.used} * capacity;
  }

  uint32_t used;
  uint32_t capacity;
};

// As wire::SealDatagram. The ICRC of a damaged one is such that no receiver takes it.
inline void Seal(const wire::Envelope& envelope, wire::MutableBytes datagram,
                 wire::FlushIcrc flush_icrc, bool damaged) {
  wire::SealDatagram(envelope, datagram, flush_icrc);
  for (uint8_t noise = 1; damaged && wire::IcrcMatches(envelope, datagram); ++noise)
    datagram.back() ^= std::byte{noise};
}

}  // namespace urxe::link
