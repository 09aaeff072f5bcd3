#include "emulator/transport/unreliable_receiver.h"

#include <utility>

#include "emulator/profile/names.h"

namespace urxe::transport {

void UnreliableReceiver::OnPacket(const wire::Route& route, const wire::Packet& packet) {
  const bool datagram = packet.opcode->Has(wire::kDeth);
  if (!(datagram ? HasQkey(packet) : IsInSequence(packet))) return;
  if (!datagram && !std::exchange(established_, true) &&
      qp_.attributes.state == kabi::QpState::kRtr) {
    qp_.queues.Raise(kabi::AsyncEvent::kCommunicationEstablished);
  }
  const Verdict<> placed = executor_.Admit(packet).and_then(
      [&] { return datagram ? executor_.PlaceDatagram(route, packet) : executor_.Place(packet); });
  in_message_ = placed && !packet.opcode->IsLast();
  if (!placed) return Drop(InfoOf(*packet.opcode), placed.error());
  if (packet.opcode->IsLast()) executor_.Finish(packet);
}

bool UnreliableReceiver::HasQkey(const wire::Packet& packet) const {
  if (packet.qkey == qp_.attributes.qkey) return true;
  qp_.diagnostics.Count(Counter::kQkeyViolations);
  qp_.diagnostics.Explain(fmt::format("SEND dropped: its Q_Key is {:#x}, and the QP's is {:#x}",
                                      packet.qkey, qp_.attributes.qkey));
  return false;
}

// After a gap, the next message starts afresh.
bool UnreliableReceiver::IsInSequence(const wire::Packet& packet) {
  const bool follows = packet.psn == std::exchange(expected_, packet.psn + 1);
  if (!follows) qp_.diagnostics.Count(Counter::kOutOfSequenceRequests);
  if (follows && in_message_ && !packet.opcode->IsFirst()) return true;
  if (std::exchange(in_message_, false))
    qp_.diagnostics.Explain("a message is dropped: some of its packets were lost");
  executor_.Discard();
  return packet.opcode->IsFirst();
}

void UnreliableReceiver::Drop(const OperationInfo& operation, const Fault& fault) {
  if (fault.receive_status) {
    qp_.diagnostics.Explain(fmt::format("{} refused ({}): {}", operation.name,
                                        Name(*fault.receive_status), fault.cause));
    qp_.attributes.state = kabi::QpState::kError;
    return executor_.Abandon(*fault.receive_status);
  }
  if (!fault.nak) qp_.diagnostics.Count(Counter::kOutOfBuffer);
  qp_.diagnostics.Explain(fmt::format("{} dropped: {}", operation.name,
                                      fault.nak ? fault.cause : "no receive is posted"));
  executor_.Discard();
}

}  // namespace urxe::transport
