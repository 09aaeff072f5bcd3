#include "emulator/net/port.h"

#include "emulator/link/udp_socket.h"

namespace urxe::net {

using transport::Counter;

Port::Port(Links& links, Clock clock, Client& client, run::RunState& run, run::HostState& host,
           const run::RunDirectory& directory, Mapping pending_acks)
    : links_(links),
      clock_(clock),
      client_(client),
      run_(run),
      host_(host),
      pending_acks_(std::move(pending_acks)),
      faulty_link_(
          run, host, directory, clock,
          [this](const link::Frame& frame) { tx_queue_.QueueCopy(frame); },
          [&client](const link::Frame& frame) { client.OnFrame(frame); }),
      tx_queue_(links, faulty_link_, pending_acks_.As<fabric::PendingAcks>()),
      counting_(host.devices.front().ports.data()) {}

void Port::Reply(const Sender& sender, const wire::Route& route, const wire::Packet& reply,
                 Urgency urgency) {
  CountFor(sender.port);
  if (tx_queue_.IsFull()) Transmit();
  // Longer than a stream takes to fill a quarter of its window.
  constexpr auto kLaziness = std::chrono::microseconds(200);
  if (urgency != Urgency::kLazy) acks_due_ = Time();
  if (acks_due_ == kNever) acks_due_ = clock_() + kLaziness;
  if (tx_queue_.Reply(route, reply, urgency, sender.qpn)) OnSent(1, reply.opcode->HeaderSize());
}

void Port::Transmit(Urgency urgency) {
  Count(Counter::kSentPackets, std::exchange(sent_, 0));
  Count(Counter::kSentBytes, std::exchange(sent_bytes_, 0));
  if (urgency == Urgency::kDeferred && !links_.HasQueued()) return;
  acks_due_ = kNever;
  const Links::Sent sent = tx_queue_.Transmit();
  Count(Counter::kSendErrors, sent.refused);
  Count(Counter::kSharedMemoryPackets, sent.through_rings);
}

void Port::Count(Counter counter, uint64_t amount) {
  if (amount != 0) counting_->counters.Add(counter, stripe_, amount);
}

void Port::SendEcho(const wire::Route& route, const wire::Echo& echo) {
  Transmit();
  const auto peer = run_.outages.any ? run_.Find(route.destination) : std::nullopt;
  if (peer && peer->host.dead && !echo.is_answer) {
    // Nobody is left there to say so.
    links_.Queue(
        {{route.source, route.source}, echo.Answer(wire::Echo::State::kAbsent, 0).Encode()});
  } else {
    links_.Queue({route, echo.Encode()});
  }
  links_.Transmit();
  // If no answer comes, the sender must learn whether the echo is still in the peer's socket.
  if (!echo.is_answer && host_.Has(route.destination))
    links_.Measure(link::RangeOf(echo.via.value_or(echo.destination)));
}

bool Port::HasBacklog(const wire::Route& route, const wire::Echo& echo) {
  const wire::Qpn reader = echo.via.value_or(echo.destination);
  if (host_.Has(route.destination)) return links_.HasBacklog(link::RangeOf(reader));
  // Only that host's broker can tell. Its answer restarts the try.
  SendEcho(route, {.destination = reader,
                   .source = echo.source,
                   .token = echo.token,
                   .via = wire::Echo::kViaBroker});
  return false;
}

void Port::OnFrame(const link::Frame& frame) {
  if (const auto echo = wire::Echo::Parse(frame.packet);
      echo && !frame.damaged && run_.Reaches(host_, frame.route.source))
    return client_.OnEcho(frame.route, *echo);
  if (faulty_link_.IsBypassed() || frame.packet.size() < wire::kBthSize)
    return client_.OnFrame(frame);
  faulty_link_.Receive(frame);
}

void Port::Close() {
  faulty_link_.Outward().OnTimer(kNever);
  Transmit();
}

Time Port::Pace(const transport::Destination& destination, size_t payload_size, Time now) {
  const bool local = host_.Has(destination.route.destination);
  return pacer_.Reserve(local ? std::optional(link::RangeOf(destination.qpn)) : std::nullopt,
                        payload_size, now);
}

std::shared_ptr<transport::Peer> Port::PeerAt(const wire::Address& address, wire::Qpn qpn) {
  const std::pair key(address, link::RangeOf(qpn));
  if (auto known = peers_[key].lock()) return known;
  std::erase_if(peers_, [](const auto& entry) { return entry.second.expired(); });
  auto peer = std::make_shared<transport::Peer>(links_.RoomAt(key.second));
  peers_[key] = peer;
  return peer;
}

}  // namespace urxe::net
