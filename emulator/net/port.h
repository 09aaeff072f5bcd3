#ifndef URXE_EMULATOR_NET_PORT_H_
#define URXE_EMULATOR_NET_PORT_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "emulator/fabric/qpn_history.h"
#include "emulator/net/outbox.h"
#include "emulator/net/pacer.h"
#include "emulator/net/socket_links.h"
#include "emulator/os/entropy.h"
#include "emulator/transport/peer.h"

namespace urxe::net {

// What a process has of its fabric: its QPNs, its way to the links, and its peers' windows.
class Port {
 public:
  // `to_device` gets the frames that come in by the cable.
  static Result<std::unique_ptr<Port>> Create(run::RunState& run,
                                              const run::RunDirectory& directory,
                                              FaultyLink::Deliver to_device);
  Port(run::RunState& run, const run::RunDirectory& directory, FaultyLink::Deliver to_device,
       Links::Parts links, Mapping pending_acks);

  Links& Network() { return links_; }
  fabric::BrokerClient& Broker() { return links_.Broker(); }
  MulticastGroups& Groups() { return links_.Groups(); }
  const std::vector<fabric::Grant>& Ranges() const { return links_.Ranges(); }
  FaultyLink& Wire() { return faulty_link_; }
  Outbox& Out() { return outbox_; }
  Pacer& Pacing() { return pacer_; }

  // Borrows another range if these many QPs would make a free number hard to find.
  Result<> MakeRoomFor(size_t qps);
  // Random, since a stranger must guess it, but none that has been in use lately.
  wire::Qpn TakeQpn(const std::function<bool(wire::Qpn)>& is_taken);
  void RetireQpn(wire::Qpn qpn) { HistoryOf(qpn).End(qpn); }

  std::shared_ptr<transport::Peer> PeerAt(const wire::Address& address, wire::Qpn qpn);

 private:
  fabric::QpnHistory& HistoryOf(wire::Qpn qpn) {
    return histories_.at(link::RangeOf(qpn)).As<fabric::QpnHistory>();
  }

  Links links_;
  Mapping pending_acks_;
  FaultyLink faulty_link_;
  Outbox outbox_;
  Pacer pacer_{[this](uint32_t range) {
    outbox_.Flush();
    return links_.BacklogOf(range);
  }};
  std::map<std::pair<wire::Address, uint32_t>, std::weak_ptr<transport::Peer>> peers_;
  std::map<uint32_t, Mapping> histories_;  // By range.
  Entropy random_;
};

}  // namespace urxe::net

#endif  // URXE_EMULATOR_NET_PORT_H_
