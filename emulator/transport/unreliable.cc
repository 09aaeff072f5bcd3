#include "emulator/transport/unreliable.h"

namespace urxe::transport {

void Unreliable::OnPacket(const wire::Route& route, const wire::Packet& packet, Time now) {
  if (qp_.Failed()) return;
  receiver_.OnPacket(route, packet);
  if (qp_.Failed()) OnDoorbell(now);
}

void Unreliable::OnDoorbell(Time now) {
  sender_.Run(now);
  if (qp_.Failed()) receiver_.Stop();
  if (qp_.Failed() || qp_.attributes.state == kabi::QpState::kSqe) qp_.FlushQueues();
}

}  // namespace urxe::transport
