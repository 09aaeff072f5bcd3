// A QP between the engine and its transport.
#include "emulator/device/queue_pair.h"

namespace urxe::device {

using transport::Counter;

void QueuePair::OnPacket(const wire::Route& route, const wire::Packet& packet, Time now) {
  // Either kind of member may talk to a full one.
  constexpr uint16_t kPartition = 0x7fff;
  const wire::Route& own = endpoint_.attributes.route;
  if (!connection_ || packet.opcode->Transport() != wire::Service::kRc ||
      route.source != own.destination || route.destination != own.source ||
      (packet.pkey & kPartition) != kPartition) {
    return Count(Counter::kStrayPackets);
  }
  Count(endpoint_.Failed() ? Counter::kStrayPackets : Counter::kReceivedPackets);
  connection_->OnPacket(packet, now);
}

void QueuePair::OnTimer(Time now) {
  if (connection_) connection_->OnTimer(now);
}

wire::MutableBytes QueuePair::PacketBuffer() { return engine_->Fabric().Out().Buffer(); }

void QueuePair::Send(size_t size, wire::FlushIcrc flush_icrc) {
  engine_->Fabric().Out().Send(endpoint_.attributes.route, size, flush_icrc);
  Count(Counter::kSentPackets);
}

void QueuePair::Reply(const wire::Packet& reply, Urgency urgency) {
  if (engine_->Fabric().Out().Reply(endpoint_.attributes.route, reply, urgency))
    Count(Counter::kSentPackets);
}

void QueuePair::CompleteSend(ib_uverbs_wc completion) {
  const transport::Attributes& attributes = endpoint_.attributes;
  const uint8_t active_mtu = owner_.device.Port().ActiveMtu(owner_.device.Abilities());
  if (kabi::WcStatus{completion.status} == kabi::WcStatus::kRetryExceeded &&
      attributes.path_mtu > active_mtu) {
    Explain(fmt::format(
        "its path MTU of {} is above the port's active MTU of {}, so full packets are lost",
        attributes.Mtu(), 128U << active_mtu));
  }
  Complete(*parts_.send_cq, completion, /*solicited=*/false);
}

void QueuePair::CompleteReceive(ib_uverbs_wc completion, bool solicited) {
  Complete(*parts_.receive_cq, completion, solicited);
}

void QueuePair::Complete(CompletionQueue& cq, ib_uverbs_wc completion, bool solicited) {
  completion.qp_num = Value(qpn_);
  completion.port_num = PortState::kNumber;
  if (cq.Push(completion, solicited) || endpoint_.Failed()) return;
  endpoint_.attributes.state = kabi::QpState::kError;
  Explain("moved to ERR (QP_FATAL): its CQ has overrun");
  Raise(kabi::AsyncEvent::kQpFatal);
}

void QueuePair::Raise(kabi::AsyncEvent event) {
  owner_.async_events->Push({&events_, static_cast<uint32_t>(event)});
}

void QueuePair::WakeAt(Time deadline) { engine_->WakeAt(*this, qpn_, deadline); }

void QueuePair::StartPersisting(memory::UserRange range) {
  engine_->Persist(range, [connection = std::weak_ptr(connection_)](memory::Persisted result) {
    if (const auto alive = connection.lock()) alive->OnPersisted(result, Now());
  });
}

void QueuePair::Count(Counter counter) { owner_.device.Count(counter); }

void QueuePair::Explain(std::string_view line) { owner_.device.Explain(qpn_, line); }

}  // namespace urxe::device
