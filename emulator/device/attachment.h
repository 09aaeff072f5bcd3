#ifndef URXE_EMULATOR_DEVICE_ATTACHMENT_H_
#define URXE_EMULATOR_DEVICE_ATTACHMENT_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <utility>
#include <vector>

#include "emulator/device/multicast_groups.h"
#include "emulator/device/outbox.h"
#include "emulator/device/pacer.h"
#include "emulator/device/run_state.h"
#include "emulator/fabric/membership.h"
#include "emulator/link/udp_receiver.h"
#include "emulator/transport/peer.h"

namespace urxe::device {

// What a process has of its fabric: ranges of QPNs, their sockets, and its peers' windows.
class Attachment {
 public:
  // `to_device` gets the frames that come in by the cable.
  static Result<std::unique_ptr<Attachment>> Create(RunState& run, const RunDirectory& directory,
                                                    Cable::Deliver to_device);
  Attachment(RunState& run, const RunDirectory& directory, Cable::Deliver to_device,
             fabric::Membership membership, Mapping testament, fabric::Grant range,
             link::UdpReceiver receiver);

  fabric::Membership& Broker() { return membership_; }
  Cable& Wire() { return cable_; }
  Outbox& Out() { return outbox_; }
  Pacer& Pacing() { return pacer_; }
  MulticastGroups& Groups() { return groups_; }
  // Takes a few batches from each socket, and returns whether there were any.
  bool Receive(link::Listener& listener);
  const std::vector<fabric::Grant>& Ranges() const { return ranges_; }

  // Borrows another range if these many QPs would make a free number hard to find.
  Result<> MakeRoomFor(size_t qps);
  // Random, since a stranger must guess it. It may be in use.
  wire::Qpn PickQpn();

  std::shared_ptr<transport::Peer> PeerAt(const wire::Address& address, wire::Qpn qpn);

 private:
  void Keep(fabric::Grant range);
  std::optional<link::Backlog> BacklogOf(uint32_t range);

  fabric::Membership membership_;
  Mapping testament_;
  Cable cable_;
  Outbox outbox_;
  link::UdpReceiver receiver_;
  std::vector<fabric::Grant> ranges_;
  MulticastGroups groups_;
  Pacer pacer_{[this](uint32_t range) { return BacklogOf(range); }};
  std::map<uint32_t, Fd> gauged_;  // The sockets of a few ranges.
  std::map<std::pair<wire::Address, uint32_t>, std::weak_ptr<transport::Peer>> peers_;
  std::random_device random_;
};

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_ATTACHMENT_H_
