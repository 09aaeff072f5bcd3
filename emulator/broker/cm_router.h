#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <span>

#include "emulator/broker/port_table.h"
#include "emulator/broker/shared_memory.h"
#include "emulator/fabric/protocol.h"
#include "emulator/fabric/remote_qps.h"
#include "emulator/os/time.h"

namespace urxe::broker {

// Takes the packets that no member's socket does. A connection request goes to the member that
// listens, and what is for a connection or a QP that has gone is answered.
class CmRouter final : public link::Listener {
 public:
  using Member = PortTable::Owner;
  struct Host {
    Time (*now)();
    std::function<void(const link::Frame&)> send;
    std::function<void(Member, const fabric::Event&)> send_event;
    // Whether packets wait in the socket of a range.
    std::function<bool(uint32_t range)> has_backlog;
  };

  explicit CmRouter(Host host) : host_(std::move(host)) {}

  PortTable& Ports() { return ports_; }
  Result<Fd> OpenRemoteQps() { return remote_qps_.Open("urxe-remote-qps"); }

  // The member uses the connection manager.
  void Add(Member member) { members_.insert(member); }
  void Forget(Member member, std::span<const uint32_t> ranges);
  void BroadcastStale(wire::CommId id) const;

  void OnFrame(const link::Frame& frame) override;

  // Delivers the waiting requests that have a listener by now, and rejects those that are overdue.
  void DeliverWaiting();
  Time Deadline() const { return waiting_.empty() ? kNever : waiting_.front().reject_at; }

 private:
  struct Request {
    fabric::Event event;
    wire::CmMessage message;
    Time reject_at;
  };

  bool Deliver(Request& request);
  void Reject(const Request& request);
  void Answer(const wire::Route& arrived_by, const wire::CmMessage& answer) const;
  void Broadcast(const fabric::Event& event) const;

  Host host_;
  PortTable ports_;
  std::set<Member> members_;
  FabricMemory<fabric::RemoteQps> remote_qps_;
  std::deque<Request> waiting_;
  std::deque<decltype(wire::CmMessage::service_id)> rejected_services_;  // And not served since.
  // The member that got each recent request. Retransmissions go there, even if the listener has
  // gone.
  std::map<wire::Requester, Member> recipients_;
  std::deque<wire::Requester> recipients_by_age_;
};

}  // namespace urxe::broker
