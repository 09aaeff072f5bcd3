#ifndef URXE_EMULATOR_DEVICE_OUTBOX_H_
#define URXE_EMULATOR_DEVICE_OUTBOX_H_

#include <array>
#include <bitset>
#include <cstddef>

#include "emulator/device/cable.h"
#include "emulator/fabric/testament.h"
#include "emulator/link/udp_sender.h"
#include "emulator/transport/host.h"

namespace urxe::device {

// Everything that a process is about to send. An ACK that leaves alone, just before the program's
// own reply, doubles the latency of an exchange. So it can wait here, safe in the testament.
class Outbox {
 public:
  Outbox(link::UdpSender sender, Cable& cable, fabric::Testament& testament)
      : sender_(std::move(sender)), cable_(cable), testament_(testament) {}

  // Deferred replies go first. On hardware a request completes before its answer arrives, and
  // programs count on that order.
  wire::MutableBytes Buffer() {
    QueueDeferred();
    return sender_.Buffer();
  }
  void Send(const wire::Route& route, size_t size, wire::FlushIcrc flush_icrc,
            wire::Qpn source = wire::kManagementQpn) {
    if (cable_.IsPlain()) return sender_.Queue(route, size, flush_icrc);
    SendByCable({route, sender_.Buffer().first(size), flush_icrc}, source);
  }
  // For what comes out of the cable.
  void Queue(const link::Frame& frame);

  // Returns false if it took the place of an earlier reply, which is then never sent.
  bool Reply(const wire::Route& route, const wire::Packet& reply, transport::Host::Urgency urgency,
             wire::Qpn source);

  void Flush();
  // Leaves deferred replies waiting, unless they have company.
  void FlushUrgent();
  size_t TakeRefused() { return sender_.TakeRefused(); }

 private:
  void SendByCable(link::Frame frame, wire::Qpn source);
  void QueueReply(uint32_t index);
  void QueueDeferred();
  void BequeathHeldReplies();
  link::UdpSender sender_;
  Cable& cable_;
  fabric::Testament& testament_;
  std::array<wire::Qpn, fabric::Testament::kCapacity> sources_{};
  std::bitset<fabric::Testament::kCapacity> deferred_;
};

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_OUTBOX_H_
