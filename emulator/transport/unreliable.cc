#include "emulator/transport/unreliable.h"

namespace urxe::transport {

void Unreliable::OnPacket(const wire::Route& route, const wire::Packet& packet, Time now) {
  if (qp_.Failed()) return;
  receiver_.OnPacket(route, packet);
  if (qp_.Failed()) return OnDoorbell(now);
  if (qp_.reorderer.Holding()) qp_.scheduler.WakeAt(qp_.reorderer.Deadline(now));
}

void Unreliable::OnTimer(Time now) {
  qp_.reorderer.OnTimer(now);
  qp_.scheduler.WakeAt(qp_.reorderer.Deadline(now));
  OnDoorbell(now);
}

void Unreliable::OnDoorbell(Time now) {
  sender_.Run(now);
  // This can overrun the CQ, and so fail the QP.
  if (qp_.attributes.state == kabi::QpState::kSqe) qp_.FlushWithError();
  if (!qp_.Failed()) return;
  receiver_.Stop();
  qp_.FlushWithError();
}

}  // namespace urxe::transport
