#include "emulator/transport/sim/link.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "emulator/transport/peer.h"

namespace urxe::transport::sim {
namespace {

constexpr Duration kTimeToRead = std::chrono::microseconds(1);

}  // namespace

Datagram Datagram::Of(const wire::Packet& packet) {
  Data bytes(packet.opcode->HeaderSize() + packet.payload.size() + 3);
  bytes.resize(wire::Encode(packet, bytes));
  return {std::move(bytes)};
}

wire::Packet Datagram::Parsed() const {
  const std::optional<wire::Packet> packet = wire::Parse(bytes);
  if (!packet) throw std::runtime_error("a malformed packet was sent");
  return *packet;
}

void Link::Send(Datagram datagram) {
  ++packets_sent_;
  if (random_.Percent(faults_.drop)) return;
  if (random_.Percent(faults_.duplicate)) Carry(datagram);
  Carry(std::move(datagram));
}

void Link::Carry(Datagram datagram) {
  Duration delay = faults_.latency;
  if (random_.Percent(faults_.reorder)) delay += random_.UpTo(faults_.longest_detour);
  clock_.After(delay, [this, held = std::move(datagram)]() mutable { Arrive(std::move(held)); });
}

void Link::Arrive(Datagram datagram) {
  const size_t cost = datagram.bytes.size() + Peer::kPacketOverhead;
  if (buffered_ + cost > faults_.socket_buffer) return;
  if (buffered_ == 0) {
    last_read_at_ = clock_.Now();
    if (random_.Percent(faults_.stall)) last_read_at_ += random_.UpTo(faults_.longest_stall);
  }
  buffered_ += cost;
  last_read_at_ += kTimeToRead;
  clock_.At(last_read_at_, [this, cost, held = std::move(datagram)]() mutable {
    buffered_ -= cost;
    receiver_(std::move(held));
  });
}

}  // namespace urxe::transport::sim
