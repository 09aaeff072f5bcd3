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
  return {.bytes = std::move(bytes), .count = packet.count};
}

Datagram Datagram::Of(const wire::Echo& echo) {
  const wire::Echo::Encoded bytes = echo.Encode();
  return {{bytes.begin(), bytes.end()}};
}

wire::Packet Datagram::Parsed() const {
  const std::optional<wire::Packet> packet = wire::Parse(bytes, count);
  if (!packet) throw std::runtime_error("a malformed packet was sent");
  return *packet;
}

void Link::Send(Datagram datagram) {
  // As on the device, echoes are exempt from the link's faults.
  if (datagram.AsEcho())
    return clock_.After(faults_.latency, [this, datagram] { Arrive(datagram); });
  packets_sent_ += datagram.count;
  if (faults_.partition.Covers(clock_.Now())) return journal_.Note("partition");
  if (Strikes(faults_.drop, "drop")) {
    ++packets_dropped_;
    return;
  }
  if (Strikes(faults_.corrupt, "corrupt") && !SurvivesCorruption(datagram)) return;
  if (Strikes(faults_.duplicate, "duplicate")) Carry(datagram);
  Carry(std::move(datagram));
}

bool Link::Strikes(unsigned chance, std::string_view fault) {
  if (!random_.Percent(chance)) return false;
  journal_.Note(fault);
  return true;
}

// Flips a bit under the real ICRC, which other packets are spared the cost of.
bool Link::SurvivesCorruption(Datagram& datagram) {
  const wire::Envelope envelope{wire::Address::LoopbackV6(), wire::Address::LoopbackV6()};
  Data& bytes = datagram.bytes;
  bytes.resize(bytes.size() + wire::kIcrcSize);
  wire::SealDatagram(envelope, bytes, datagram.flush_icrc);
  const std::byte bit = std::byte{1} << random_.Between(0, 7);
  random_.Among(bytes) ^= bit;
  const bool accepted = wire::IcrcMatches(envelope, bytes);
  bytes.resize(bytes.size() - wire::kIcrcSize);
  return accepted;
}

void Link::Carry(Datagram datagram) {
  Duration delay = faults_.latency;
  if (Strikes(faults_.reorder, "reorder")) delay += random_.UpTo(faults_.longest_detour);
  clock_.After(delay, [this, held = std::move(datagram)]() mutable { Arrive(std::move(held)); });
}

void Link::Arrive(Datagram datagram) {
  const size_t cost = datagram.bytes.size() + Peer::kPacketOverhead;
  if (buffered_ + cost > faults_.socket_buffer) {
    ++overflows_;
    return journal_.Note("overflow");
  }
  if (buffered_ == 0) {
    last_read_at_ = clock_.Now();
    if (Strikes(faults_.delay, "delay")) last_read_at_ += random_.UpTo(faults_.longest_delay);
  }
  buffered_ += cost;
  last_read_at_ += kTimeToRead;
  if (faults_.stall.Covers(last_read_at_)) journal_.Note("stall");
  last_read_at_ = faults_.stall.Postpone(last_read_at_);
  clock_.At(last_read_at_, [this, cost, held = std::move(datagram)]() mutable {
    buffered_ -= cost;
    receiver_(std::move(held));
  });
}

}  // namespace urxe::transport::sim
