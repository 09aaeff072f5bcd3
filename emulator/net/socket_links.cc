#include "emulator/net/socket_links.h"

#include <algorithm>

namespace urxe::net {
namespace {

constexpr auto kQuietSocketPeriod = std::chrono::microseconds(25);
constexpr auto kBusySocketPeriod = std::chrono::milliseconds(1);
// A measurement that takes longer shows that the broker is stalled. It must be shorter than the gap
// between two overdue echoes of a QP.
constexpr auto kBrokerStall = std::chrono::milliseconds(64);
// A ring carries its writer's requests, and the answers to its reader's.
constexpr size_t kRoomInRing = link::ShmRing::kCapacity * 3 / 4;
// What the shortest datagram takes of a socket's buffer, at least.
constexpr size_t kLeastPerDatagram = 512;

uint32_t BytesWaitingIn(const Fd& socket) {
  return link::BacklogOf(*socket).value_or(link::Backlog{}).used;
}

// Drains the rings before it passes on each datagram. A datagram that the broker sends for a dead
// writer must follow that writer's ring. And a poller that takes a wake-up must read the rings,
// since the engine's thread will not be woken.
class RingsFirst final : public link::Listener {
 public:
  RingsFirst(fabric::Rings& rings, link::Listener& next) : rings_(rings), next_(next) {}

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

SocketLinks::SocketLinks(run::HostState& host, fabric::BrokerClient& broker, Parts parts)
    : host_(host),
      broker_(broker),
      events_(std::move(parts.events)),
      backlogs_(std::move(parts.backlogs)),
      udp_(*parts.range.fd, broker.Port()),
      receiver_(std::move(parts.receiver)),
      socket_capacity_(link::ReceiveBufferOf(*parts.range.fd)),
      groups_(broker.Port()) {
  if (parts.directory) rings_.emplace(broker, std::move(*parts.directory), udp_);
  AddRange(std::move(parts.range));
}

void SocketLinks::AddRange(fabric::Response range) {
  link::AskForHeaderFields(*range.fd);
  inherited_drops_ += link::DropsOf(*range.fd);
  ranges_.push_back(std::move(range));
}

link::RingWriter* SocketLinks::RingTo(uint32_t range, const wire::Route& route) {
  // A packet that the network would not deliver goes by UDP, and fails there.
  const run::PortState* port = rings_ ? host_.PortAt(route.source) : nullptr;
  const bool local = port != nullptr && port->up && host_.Has(route.destination);
  return local ? rings_->To(range, route) : nullptr;
}

wire::MutableBytes SocketLinks::Buffer(const wire::Route& route, wire::Qpn destination) {
  link::RingWriter* ring = RingTo(link::RangeOf(destination), route);
  const wire::MutableBytes room = ring != nullptr ? ring->Buffer() : wire::MutableBytes();
  ring_buffer_ = {room.data(), ring};
  return room.empty() ? udp_.Buffer() : room;
}

void SocketLinks::Queue(const link::Frame& frame) {
  if (!rings_) return udp_.Queue(frame);
  // A ring's reader could alter the destination that a packet there names.
  link::RingWriter* ring = frame.packet.data() == std::exchange(ring_buffer_.room, nullptr)
                               ? ring_buffer_.ring
                               : RingTo(link::RangeOf(frame.packet), frame.route);
  if (ring == nullptr) return udp_.Queue(frame);
  if (ring->Write(frame)) through_rings_ += frame.count;
}

Links::Sent SocketLinks::Transmit() {
  if (rings_) rings_->WakeReaders();
  if (!udp_.Empty()) udp_.Transmit();
  return {udp_.TakeRefused(), std::exchange(through_rings_, 0)};
}

size_t SocketLinks::RoomAt(uint32_t range) const {
  // The peer's socket is unknown, but most peers are on this host.
  return rings_ && rings_->IsShmPeer(range) ? std::min<size_t>(socket_capacity_, kRoomInRing)
                                            : socket_capacity_;
}

link::Backlog SocketLinks::BacklogOf(uint32_t range) {
  const link::Backlog in_socket{SharedBacklog(range).bytes, socket_capacity_};
  const link::RingWriter* ring = RingInUse(range);
  // Wake-ups fill the socket of a reader that does not wake up.
  if (ring == nullptr || (ring->MustWake() && in_socket.IsFullerThan(ring->Waiting())))
    return in_socket;
  return ring->Waiting();
}

void SocketLinks::Expect(uint32_t range, uint32_t bytes) {
  const link::RingWriter* ring = RingInUse(range);
  if (ring == nullptr || ring->MustWake()) SharedBacklog(range).bytes += bytes;
}

void SocketLinks::Measure(uint32_t range) {
  const uint32_t measurements = SharedBacklog(range).measurements;
  if (PendingSince(range) == kNever && broker_.Notify(fabric::Request::Kind::kMeasure, range))
    measure_requests_[range] = {measurements, std::chrono::steady_clock::now()};
}

Time SocketLinks::PendingSince(uint32_t range) const {
  const auto request = measure_requests_.find(range);
  const bool pending = request != measure_requests_.end() &&
                       request->second.measurements == SharedBacklog(range).measurements;
  return pending ? request->second.sent_at : kNever;
}

bool SocketLinks::HasBacklog(uint32_t range) {
  const auto waits_here = [](const fabric::Response& own) { return BytesWaitingIn(own.fd) != 0; };
  // A recent request does not count: another QP to the same peer may have made it just now.
  const bool unknown = PendingSince(range) < std::chrono::steady_clock::now() - kBrokerStall;
  return broker_.HasBroker() &&
         (unknown || SharedBacklog(range).bytes != 0 || BacklogOf(range).used != 0 ||
          std::ranges::any_of(ranges_, waits_here));
}

uint32_t SocketLinks::Overflows(uint32_t peer_range) const {
  const link::RingWriter* ring = RingInUse(peer_range);
  uint32_t overflows = (ring != nullptr ? ring->Overflows() : 0) - inherited_drops_;
  for (const fabric::Response& range : ranges_) overflows += link::DropsOf(*range.fd);
  return overflows;
}

void SocketLinks::ReadEvents(Listener& listener) {
  using enum fabric::Event::Kind;
  // A few at a time, so that a flood does not hold up data.
  constexpr int kMostEvents = 64;
  fabric::Event event{};
  for (int i = 0; i < kMostEvents; ++i) {
    const auto file = fabric::ReceiveWithFd(*events_, std::as_writable_bytes(std::span(&event, 1)));
    if (!file) {
      if (file.error().error != ECONNRESET) return;
      events_ = Fd();
      return listener.OnBrokerKilled();
    }
    if (event.kind == kCmPacket) listener.OnFrame(event.AsFrame());
    if (event.kind == kStale) listener.OnStale(wire::CommId{event.id});
    if (!*file || !rings_) continue;
    auto ring = Mapping::Shared(**file, 0, sizeof(link::ShmRing));
    if (ring && event.kind == kRingTo)
      rings_->AddOutward(fabric::ShmPeer{event.id}, std::move(*ring));
    if (ring && event.kind == kRingFrom)
      rings_->AddInward(fabric::ShmPeer{event.id}, std::move(*ring));
  }
}

bool SocketLinks::Sleep(std::vector<pollfd>& watched) {
  for (const fabric::Response& range : ranges_) watched.push_back({*range.fd, POLLIN});
  watched.push_back({groups_.Descriptor(), POLLIN});
  return !rings_ || rings_->Sleep();
}

// A system call takes longer than a packet through a ring, so a polling caller looks at quiet
// sockets only now and then.
bool SocketLinks::Receive(Listener& listener, Time now, bool polling) {
  if (!rings_) return ReadSockets(listener);
  RingsFirst rings_first(*rings_, listener);
  bool any = false;
  if (!polling || now >= sockets_due_at_ || now < sockets_busy_until_ || !rings_->AnyToRead()) {
    any = ReadSockets(rings_first);
    sockets_due_at_ = now + kQuietSocketPeriod;
  }
  any |= rings_->Receive(listener, [this, &rings_first] {
    // Bounded, because other peers may still be sending.
    const size_t most = socket_capacity_ / kLeastPerDatagram;
    for (size_t i = 0; i < most && ReadSockets(rings_first); ++i) {
    }
  });
  if (rings_first.Any()) sockets_busy_until_ = now + kBusySocketPeriod;
  return any;
}

bool SocketLinks::ReadSockets(link::Listener& listener) {
  bool any = groups_.Receive(receiver_, listener);
  for (const fabric::Response& range : ranges_) {
    if (!receiver_.Receive(*range.fd, listener)) continue;
    any = true;
    // Corrects the estimate well before it would make senders wait.
    std::atomic<uint32_t>& backlog = SharedBacklog(range.value).bytes;
    if (backlog > socket_capacity_ / 8) backlog = BytesWaitingIn(range.fd);
  }
  return any;
}

}  // namespace urxe::net
