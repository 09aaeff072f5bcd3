#ifndef URXE_EMULATOR_BROKER_SWITCHBOARD_H_
#define URXE_EMULATOR_BROKER_SWITCHBOARD_H_

#include <map>

#include "emulator/broker/port_table.h"
#include "emulator/link/udp_receiver.h"
#include "emulator/link/udp_sender.h"
#include "emulator/os/fd.h"
#include "emulator/wire/cm_message.h"

namespace urxe::broker {

// Takes the packets that no member's socket does. A REQ goes to its listener's mailbox; what is
// for a connection that has gone is answered.
class Switchboard final : public link::Listener {
 public:
  explicit Switchboard(link::UdpSender& sender) : sender_(sender) {}

  PortTable& Ports() { return ports_; }

  // Returns the member's end.
  Result<Fd> OpenMailbox(PortTable::Owner member);
  void Forget(PortTable::Owner member);

  void OnPacket(const wire::Route& route, wire::Bytes bytes) override;
  void OnBadIcrc() override {}

 private:
  void Answer(const wire::Route& arrived_by, const wire::CmMessage& answer);

  link::UdpSender& sender_;
  PortTable ports_;
  std::map<PortTable::Owner, Fd> mailboxes_;
};

}  // namespace urxe::broker

#endif  // URXE_EMULATOR_BROKER_SWITCHBOARD_H_
