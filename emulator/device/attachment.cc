#include "emulator/device/attachment.h"

#include "emulator/link/udp_socket.h"

namespace urxe::device {

Result<std::unique_ptr<Attachment>> Attachment::Create(RunState& run, const RunDirectory& directory,
                                                       Cable::Deliver to_device) {
  auto links = Links::Join(run, directory);
  if (!links) return Pass(links);
  auto testament = links->membership.OpenTestament();
  if (!testament) return Pass(testament);
  return std::make_unique<Attachment>(run, directory, std::move(to_device), std::move(*links),
                                      std::move(*testament));
}

Attachment::Attachment(RunState& run, const RunDirectory& directory, Cable::Deliver to_device,
                       Links::Parts links, Mapping testament)
    : links_(run.port, std::move(links)),
      testament_(std::move(testament)),
      cable_(
          run, directory, [this](const link::Frame& frame) { links_.Queue(frame); },
          std::move(to_device)),
      outbox_(links_, cable_, testament_.As<fabric::Testament>()) {}

Result<> Attachment::MakeRoomFor(size_t qps) {
  return qps <= Ranges().size() * link::kQpnsPerRange / 8 * 7 ? Result<>() : links_.BorrowRange();
}

wire::Qpn Attachment::PickQpn() {
  while (true) {
    const uint32_t bits = random_();
    const uint32_t range = Ranges()[(bits >> link::kRangeBits) % Ranges().size()].value;
    const uint32_t qpn = range << link::kRangeBits | bits % link::kQpnsPerRange;
    if (wire::Qpn{qpn} != wire::kMulticastQpn) return wire::Qpn{qpn};
  }
}

std::shared_ptr<transport::Peer> Attachment::PeerAt(const wire::Address& address, wire::Qpn qpn) {
  const std::pair key(address, link::RangeOf(qpn));
  if (auto known = peers_[key].lock()) return known;
  std::erase_if(peers_, [](const auto& entry) { return entry.second.expired(); });
  auto peer = std::make_shared<transport::Peer>(links_.RoomAt(key.second));
  peers_[key] = peer;
  return peer;
}

}  // namespace urxe::device
