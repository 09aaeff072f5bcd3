#include "emulator/transport/connection.h"

#include <algorithm>

namespace urxe::transport {

bool Connection::Expects(const wire::Packet& train) const {
  return train.opcode->IsResponse() ? sending_ && sending_->completer.Expects(train)
                                    : responder_.Expects(train);
}

void Connection::OnPacket(const wire::Route& route, const wire::Packet& packet, Time now) {
  if (packet.count > 1 && !Expects(packet)) {
    for (uint32_t i = 0; i < packet.count; ++i) OnPacket(route, packet.Part(i), now);
    return;
  }
  if (!packet.opcode->IsResponse()) {
    if (qp_.type != kabi::QpType::kXrcSend) responder_.OnRequest(packet, now);
  } else if (sending_ && !qp_.Failed()) {
    sending_->completer.OnResponse(packet, now);
  }
  OnDoorbell(now);
}

void Connection::OnEcho(const wire::Echo& answer, Time now) {
  if (sending_ && !qp_.Failed()) sending_->completer.OnEcho(answer, now);
  OnDoorbell(now);
}

void Connection::OnTimer(Time now) {
  qp_.reorderer.OnTimer(now);
  if (!qp_.Failed()) responder_.OnTimer(now);
  if (sending_ && !qp_.Failed()) sending_->completer.OnTimer(now);
  OnDoorbell(now);
}

void Connection::OnPersisted(memory::Persisted result, Time now) {
  responder_.OnPersisted(result, now);
  OnDoorbell(now);
}

void Connection::OnDoorbell(Time now) {
  Settle(now);
  peer_.Serve(now);
}

void Connection::TakeTurn(Time now, size_t payload_bytes) {
  if (sending_ && !qp_.Failed())
    sending_->requester.Transmit(sending_->completer.Allowance(payload_bytes));
  Settle(now);
}

// Runs after every event, to act on what it has changed.
void Connection::Settle(Time now) {
  if (sending_ && !qp_.Failed()) {
    auto& [flight, requester, completer] = *sending_;
    const bool ready = requester.Ready();
    completer.Settle(now);
    peer_.Update(*this, completer.InFlight(), ready && completer.Allowance(1) != 0);
    qp_.scheduler.WakeAt(completer.Deadline());
    if (flight.Size() == 0) qp_.OnSendQueueIdle();
  }
  qp_.scheduler.WakeAt(std::min(responder_.Deadline(), qp_.reorderer.Deadline(now)));
  if (qp_.Failed()) {
    peer_.Leave(*this);
    responder_.Stop();
    qp_.FlushWithError();
  }
}

}  // namespace urxe::transport
