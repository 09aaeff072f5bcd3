#include "emulator/net/socket_links.h"

#include <algorithm>

namespace urxe::net {
namespace {

constexpr auto kQuietSocketPeriod = std::chrono::microseconds(25);
constexpr auto kBusySocketSpell = std::chrono::milliseconds(1);
// A ring carries its writer's requests, and the answers to its reader's.
constexpr size_t kRoomInRing = link::ShmRing::kCapacity * 3 / 4;
// What the shortest datagram takes of a socket's buffer, at least.
constexpr size_t kLeastPerDatagram = 512;

// Puts what is in the rings before each datagram. The broker's may be the last words of a writer,
// and whoever takes a knock from the sleeper must do its work.
class BehindRings final : public link::Listener {
 public:
  BehindRings(fabric::Rings& rings, link::Listener& next) : rings_(rings), next_(next) {}

  void OnFrame(const link::Frame& frame) override {
    rings_.Drain(next_);
    if (fabric::Rings::IsWakeUp(frame.packet)) return;
    any_ = true;
    next_.OnFrame(frame);
  }
  bool Any() const { return any_; }

 private:
  fabric::Rings& rings_;
  link::Listener& next_;
  bool any_ = false;
};

}  // namespace

Result<Links::Parts> Links::Join(const run::RunState& run, const run::RunDirectory& directory) {
  auto membership = fabric::BrokerClient::JoinOrFound({run.port.netdev.data(), run.port.udp_port},
                                                      directory.BrokerProgram());
  if (!membership) return Pass(membership);
  std::optional<Mapping> shm_peers;
  if (run.shm_link) {
    auto opened = membership->OpenDirectory();
    if (!opened) return Pass(opened);
    shm_peers = std::move(*opened);
  }
  auto range = membership->BorrowRange();
  if (!range) return Pass(range);
  auto receiver = link::UdpReceiver::Create(run.port.udp_port);
  if (!receiver) return Pass(receiver);
  return Parts{std::move(*membership), std::move(shm_peers), std::move(*range),
               std::move(*receiver)};
}

Links::Links(const run::PortState& port, Parts parts)
    : port_(port),
      broker_(std::move(parts.membership)),
      udp_(*parts.range.fd, broker_.Port()),
      receiver_(std::move(parts.receiver)),
      groups_(port.netdev_index, broker_.Port()) {
  if (parts.directory)
    rings_.emplace(broker_, std::move(*parts.directory), parts.range.value, udp_);
  Keep(std::move(parts.range));
}

Result<> Links::BorrowRange() {
  return broker_.BorrowRange().map([&](fabric::Grant range) { Keep(std::move(range)); });
}

void Links::Keep(fabric::Grant range) {
  link::AskForHeaderFields(*range.fd);
  inherited_drops_ += link::DropsOf(*range.fd);
  ranges_.push_back(std::move(range));
}

link::RingWriter* Links::RingTo(uint32_t range, const wire::Route& route) {
  // What the network would not deliver is left to the network.
  const bool local = rings_ && port_.up && port_.Has(route.destination) && port_.Has(route.source);
  return local ? rings_->To(range, route) : nullptr;
}

wire::MutableBytes Links::Buffer(const wire::Route& route, wire::Qpn destination) {
  const uint32_t range = link::RangeOf(destination);
  link::RingWriter* ring = RingTo(range, route);
  const wire::MutableBytes room = ring != nullptr ? ring->Buffer() : wire::MutableBytes();
  lent_ = {room.data(), range};
  return room.empty() ? udp_.Buffer() : room;
}

void Links::Queue(const link::Frame& frame) {
  if (!rings_) return udp_.Queue(frame);
  // A ring's reader could alter the destination that a packet there names.
  const uint32_t range =
      frame.packet.data() == lent_.room ? lent_.range : link::RangeOf(frame.packet);
  link::RingWriter* ring = RingTo(range, frame.route);
  if (ring == nullptr) return udp_.Queue(frame);
  if (ring->Write(frame)) ++through_rings_;
}

void Links::SendAside(const link::Frame& frame) {
  const size_t through_rings = through_rings_;
  refused_ += udp_.TakeRefused();
  Queue(frame);
  Flush();
  through_rings_ = through_rings;
  udp_.TakeRefused();
}

void Links::Flush() {
  if (rings_) rings_->WakeReaders();
  if (!udp_.Empty()) udp_.Flush();
}

size_t Links::RoomAt(uint32_t range) const {
  // The peer's socket is unknown, but most peers are on this host.
  const size_t socket = link::ReceiveBufferOf(*ranges_.front().fd);
  return rings_ && rings_->IsShmPeer(range) ? std::min(socket, kRoomInRing) : socket;
}

std::optional<link::Backlog> Links::BacklogOf(uint32_t range) {
  const link::RingWriter* ring = rings_ ? rings_->InUse(range) : nullptr;
  if (ring == nullptr) return BacklogOfSocket(range);
  const link::Backlog in_ring = ring->Waiting();
  // Knocks fill the socket of a reader that does not wake up.
  const auto wake_ups = ring->MustWake() ? BacklogOfSocket(range) : std::nullopt;
  return wake_ups && wake_ups->IsFullerThan(in_ring) ? wake_ups : in_ring;
}

bool Links::HasBacklog(uint32_t range) {
  const auto waits = [](std::optional<link::Backlog> backlog) {
    return backlog && backlog->used != 0;
  };
  const auto waits_here = [&](const fabric::Grant& own) { return waits(link::BacklogOf(*own.fd)); };
  return broker_.HasBroker() && (waits(BacklogOf(range)) || waits(BacklogOfSocket(range)) ||
                                 std::ranges::any_of(ranges_, waits_here));
}

uint32_t Links::Overflows(uint32_t peer_range) const {
  const link::RingWriter* ring = rings_ ? rings_->InUse(peer_range) : nullptr;
  uint32_t overflows = (ring != nullptr ? ring->Overflows() : 0) - inherited_drops_;
  for (const fabric::Grant& range : ranges_) overflows += link::DropsOf(*range.fd);
  return overflows;
}

std::optional<link::Backlog> Links::BacklogOfSocket(uint32_t range) {
  constexpr size_t kMostGauged = 16;
  if (!gauged_.contains(range)) {
    auto socket = broker_.SocketOf(range);
    if (!socket) return std::nullopt;
    if (gauged_.size() == kMostGauged)
      gauged_.erase(std::next(gauged_.begin(), evictions_() % kMostGauged));
    gauged_[range] = std::move(*socket);
  }
  return link::BacklogOf(*gauged_[range]);
}

bool Links::Receive(link::Listener& listener, Time now, bool hasty) {
  if (!rings_) return ReadSockets(listener);
  BehindRings behind(*rings_, listener);
  bool any = false;
  if (!hasty || now >= sockets_due_at_ || now < sockets_busy_until_ || !rings_->AnyToRead()) {
    any = ReadSockets(behind);
    sockets_due_at_ = now + kQuietSocketPeriod;
  }
  any |= rings_->Receive(listener, [this, &behind] {
    // Bounded, because other peers may still be sending.
    const size_t most = link::ReceiveBufferOf(*ranges_.front().fd) / kLeastPerDatagram;
    for (size_t i = 0; i < most && ReadSockets(behind); ++i) {
    }
  });
  if (behind.Any()) sockets_busy_until_ = now + kBusySocketSpell;
  return any;
}

bool Links::ReadSockets(link::Listener& listener) {
  bool any = groups_.Receive(receiver_, listener);
  for (const fabric::Grant& range : ranges_) any |= receiver_.Receive(*range.fd, listener);
  return any;
}

}  // namespace urxe::net
