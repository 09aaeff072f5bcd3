#include "emulator/transport/sim/node.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "emulator/transport/unreliable.h"

namespace urxe::transport::sim {
namespace {

Ring RingIn(Data& memory, Ring::Shape shape) {
  memory.resize(shape.Bytes());
  return {shape, memory};
}

}  // namespace

void Node::Receive(const Datagram& datagram) {
  if (const auto echo = datagram.AsEcho()) return qps_.at(echo->destination)->OnEcho(*echo);
  const wire::Packet packet = datagram.Parsed();
  qps_.at(packet.destination)->OnPacket(packet);
}

void Node::Send(Datagram datagram) {
  SendDeferred();
  transmit_(std::move(datagram));
}

void Node::Send(const wire::Echo& echo) { Send(Datagram::Of(echo)); }

void Node::Defer(const wire::Packet& reply) {
  deferred_[reply.destination] = Datagram::Of(reply);
  At(clock.Now() + ack_delay, [this] { SendDeferred(); });
}

void Node::SendDeferred() {
  for (auto& [qpn, reply] : std::exchange(deferred_, {})) transmit_(std::move(reply));
}

Srq::Srq(Node& node, uint32_t depth)
    : number_(node.srqs.size() + 1),
      queue_(RingIn(memory_, ReceiveQueue::ShapeFor(depth, Qp::kMaxSge)), Qp::kMaxSge) {
  node.srqs[number_] = this;
}

void Srq::Post(uint64_t wr_id, std::span<const rxe_sge> sges) {
  queue_.Push({wr_id, sges.data(), static_cast<uint32_t>(sges.size())});
}

Qp::Qp(Node& node, const QpOptions& options)
    : node_(node),
      srq_(options.srq),
      send_ring_(RingIn(send_memory_, SendQueue::ShapeFor(options.depth, kMaxSge, kMaxInline))),
      receive_ring_(RingIn(receive_memory_, ReceiveQueue::ShapeFor(options.depth, kMaxSge))),
      endpoint_{.network = *this,
                .queues = *this,
                .scheduler = *this,
                .faults = *this,
                .diagnostics = *this,
                .profile = node.profile,
                .usage = node.usage,
                .keys = node.keys,
                .type = options.type,
                .qpn = options.qpn,
                .domain = kDomain,
                .send_queue{options.type, send_ring_, kMaxSge, kMaxInline},
                .receive_queue{receive_ring_, kMaxSge},
                .shares_receives = srq_ != nullptr || options.type == kabi::QpType::kXrcReceive,
                .signal_all = false,
                .attributes = {.state = kabi::QpState::kRts,
                               .access = kAllAccess,
                               .peer_qpn = options.qpn,
                               .path_mtu = kabi::kMtu256,
                               .timeout = 14,
                               .retry_count = 7,
                               .rnr_retry = 7,
                               .min_rnr_timer = 12,
                               .max_rd_atomic = 16,
                               .max_dest_rd_atomic = 16}} {
  if (endpoint_.IsReliable()) {
    transport_ = std::make_unique<Connection>(endpoint_, node.peer, options.receive_psn);
  } else {
    transport_ = std::make_unique<Unreliable>(endpoint_, options.receive_psn);
  }
  transport_->StartSending(options.send_psn);
  node.Add(options.qpn, *this);
}

void Qp::Post(kabi::SendRequest request, std::span<const rxe_sge> sges) {
  request.sges = sges.data();
  request.num_sge = sges.size();
  if (send_ring_.Room() == 0 || !endpoint_.send_queue.Push(request)) {
    throw std::runtime_error("a send cannot be posted");
  }
  RingDoorbell();
}

void Qp::PostReceive(uint64_t wr_id, std::span<const rxe_sge> sges) {
  if (receive_ring_.Room() == 0) throw std::runtime_error("a receive cannot be posted");
  endpoint_.receive_queue.Push({wr_id, sges.data(), static_cast<uint32_t>(sges.size())});
  if (Failed()) RingDoorbell();
}

void Qp::MoveToError() {
  endpoint_.attributes.state = kabi::QpState::kError;
  RingDoorbell();
}

void Qp::OnPacket(const wire::Packet& packet) {
  if (packet.opcode->IsResponse()) {
    last_response_at = node_.clock.Now();
  } else {
    on_request(packet);
  }
  transport_->OnPacket({}, packet, node_.clock.Now());
}

void Qp::OnEcho(const wire::Echo& echo) {
  if (echo.is_answer) return transport_->OnEcho(echo, node_.clock.Now());
  node_.Send(echo.Answer(transport_->EchoState(), Overflows()));
}

SharedQueue* Qp::SharedQueueFor(uint32_t xrc_srq) {
  if (Type() != kabi::QpType::kXrcReceive) return srq_;
  return node_.srqs.contains(xrc_srq) ? node_.srqs[xrc_srq] : nullptr;
}

void Qp::Send(const wire::Route& /*route*/, wire::Packet& packet, wire::FlushIcrc flush_icrc) {
  Count(Counter::kSentPackets, packet.count);
  const bool whole = node_.carries_trains();
  for (uint32_t i = 0; i < (whole ? 1 : packet.count); ++i) {
    Datagram datagram = Datagram::Of(whole ? packet : packet.Part(i));
    datagram.flush_icrc = flush_icrc;
    node_.Send(std::move(datagram));
  }
}

void Qp::Reply(wire::Packet& reply, Urgency urgency) {
  if (urgency != Urgency::kNow) return node_.Defer(reply);
  node_.Send(Datagram::Of(reply));
}

void Qp::CompleteSend(ib_uverbs_wc completion, uint32_t /*requests*/) {
  send_completions.push_back(completion);
  if (send_completions.size() >= overrun_at) endpoint_.attributes.state = kabi::QpState::kError;
  on_send_completion();
}

void Qp::CompleteReceive(ib_uverbs_wc completion, bool solicited, uint32_t xrc_srq) {
  receive_completions.push_back({completion, solicited, xrc_srq});
  on_receive_completion();
}

// Like the engine, it keeps only the earliest deadline.
void Qp::WakeAt(Time deadline) {
  if (deadline >= wake_at_) return;
  wake_at_ = deadline;
  node_.At(std::max(deadline, node_.clock.Now()), [this, deadline] {
    if (wake_at_ != deadline) return;
    wake_at_ = kNever;
    transport_->OnTimer(node_.clock.Now());
  });
}

void Qp::StartPersisting(memory::DmaRange range) {
  node_.At(node_.clock.Now() + persist_delay(), [this, range] {
    static_cast<Connection&>(*transport_).OnPersisted(persist(range.origin), node_.clock.Now());
  });
}

}  // namespace urxe::transport::sim
