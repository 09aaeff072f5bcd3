#ifndef URXE_EMULATOR_BROKER_CM_ROUTER_H_
#define URXE_EMULATOR_BROKER_CM_ROUTER_H_

#include <chrono>
#include <deque>
#include <map>
#include <span>

#include "emulator/broker/port_table.h"
#include "emulator/cm/host.h"
#include "emulator/fabric/protocol.h"
#include "emulator/link/udp_receiver.h"
#include "emulator/link/udp_sender.h"
#include "emulator/os/mapping.h"

namespace urxe::broker {

// Takes the packets that no member's socket does. A request goes to its listener's mailbox; what
// is for a connection that has gone is answered.
class CmRouter final : public link::Listener {
 public:
  explicit CmRouter(link::UdpSender& sender) : sender_(sender) {}

  PortTable& Ports() { return ports_; }

  // Returns the member's end.
  Result<Fd> OpenMailbox(PortTable::Owner member);
  // Holds the fabric::RemoteQps.
  Result<Fd> OpenRemoteQps();
  void TellStale(wire::CommId id) const;
  void Forget(PortTable::Owner member, std::span<const uint32_t> ranges);

  void OnFrame(const link::Frame& frame) override;

  // Delivers the waiting requests that have a listener by now, and rejects those that are overdue.
  void Settle(Time now);
  Time Deadline() const { return waiting_.empty() ? kNever : waiting_.front().reject_at; }

 private:
  struct Request {
    fabric::Letter letter;
    wire::CmMessage message;
    Time reject_at;
  };

  bool Deliver(Request& request);
  void Reject(const Request& request);
  void Answer(const wire::Route& arrived_by, const wire::CmMessage& answer);

  link::UdpSender& sender_;
  PortTable ports_;
  std::map<PortTable::Owner, Fd> mailboxes_;
  Fd remote_qps_file_;
  Mapping remote_qps_;
  std::deque<Request> waiting_;
  // Who was given each recent request. Its repeats go there, even if the listener has gone.
  std::map<wire::Requester, PortTable::Owner> takers_;
  std::deque<wire::Requester> takers_by_age_;
};

}  // namespace urxe::broker

#endif  // URXE_EMULATOR_BROKER_CM_ROUTER_H_
