#pragma once

#include "emulator/transport/transport.h"
#include "emulator/transport/unreliable_receiver.h"
#include "emulator/transport/unreliable_sender.h"

namespace urxe::transport {

// The transports that acknowledge nothing, UC and UD.
class Unreliable final : public Transport {
 public:
  Unreliable(Endpoint& qp, wire::Psn receive_psn)
      : qp_(qp), sender_(qp), receiver_(qp, receive_psn) {}

  void StartSending(wire::Psn first) override { sender_.Start(first); }
  void OnPacket(const wire::Route& route, const wire::Packet& packet, Time now) override;
  void OnTimer(Time now) override;
  void OnDoorbell(Time now) override;
  wire::Psn ReceivePsn() const override { return receiver_.Expected(); }
  wire::Psn SendPsn() const override { return sender_.Next(); }

 private:
  Endpoint& qp_;
  UnreliableSender sender_;
  UnreliableReceiver receiver_;
};

}  // namespace urxe::transport
