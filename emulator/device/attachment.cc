#include "emulator/device/attachment.h"

#include "emulator/link/udp_socket.h"

namespace urxe::device {

Result<std::unique_ptr<Attachment>> Attachment::Create(RunState& run, const RunDirectory& directory,
                                                       Cable::Deliver to_device) {
  const PortState& port = run.port;
  auto membership = fabric::Membership::JoinOrFound({port.netdev.data(), port.udp_port},
                                                    directory.BrokerProgram());
  if (!membership) return Pass(membership);
  auto testament = membership->OpenTestament();
  if (!testament) return Pass(testament);
  auto range = membership->BorrowRange();
  if (!range) return Pass(range);
  auto receiver = link::UdpReceiver::Create(port.udp_port);
  if (!receiver) return Pass(receiver);
  return std::make_unique<Attachment>(run, directory, std::move(to_device), std::move(*membership),
                                      std::move(*testament), std::move(*range),
                                      std::move(*receiver));
}

Attachment::Attachment(RunState& run, const RunDirectory& directory, Cable::Deliver to_device,
                       fabric::Membership membership, Mapping testament, fabric::Grant range,
                       link::UdpReceiver receiver)
    : membership_(std::move(membership)),
      testament_(std::move(testament)),
      cable_(
          run, directory, [this](const link::Frame& frame) { outbox_.Queue(frame); },
          std::move(to_device)),
      outbox_(link::UdpSender(*range.fd, membership_.Port()), cable_,
              testament_.As<fabric::Testament>()),
      receiver_(std::move(receiver)),
      groups_(run.port.netdev_index, membership_.Port()) {
  Keep(std::move(range));
}

void Attachment::Keep(fabric::Grant range) {
  link::AskForHeaderFields(*range.fd);
  ranges_.push_back(std::move(range));
}

std::optional<link::Backlog> Attachment::BacklogOf(uint32_t range) {
  constexpr size_t kMostGauged = 16;
  outbox_.Flush();
  if (!gauged_.contains(range)) {
    auto socket = membership_.SocketOf(range);
    if (!socket) return std::nullopt;
    if (gauged_.size() == kMostGauged)
      gauged_.erase(std::next(gauged_.begin(), random_() % kMostGauged));
    gauged_[range] = std::move(*socket);
  }
  return link::BacklogOf(*gauged_[range]);
}

bool Attachment::Receive(link::Listener& listener) {
  bool any = groups_.Receive(receiver_, listener);
  for (const fabric::Grant& range : ranges_) any |= receiver_.Receive(*range.fd, listener);
  return any;
}

Result<> Attachment::MakeRoomFor(size_t qps) {
  if (qps <= ranges_.size() * link::kQpnsPerRange / 8 * 7) return {};
  auto range = membership_.BorrowRange();
  if (!range) return Pass(range);
  Keep(std::move(*range));
  return {};
}

wire::Qpn Attachment::PickQpn() {
  while (true) {
    const uint32_t bits = random_();
    const uint32_t range = ranges_[(bits >> link::kRangeBits) % ranges_.size()].value;
    const uint32_t qpn = range << link::kRangeBits | bits % link::kQpnsPerRange;
    if (wire::Qpn{qpn} != wire::kMulticastQpn) return wire::Qpn{qpn};
  }
}

std::shared_ptr<transport::Peer> Attachment::PeerAt(const wire::Address& address, wire::Qpn qpn) {
  const std::pair key(address, link::RangeOf(qpn));
  if (auto known = peers_[key].lock()) return known;
  std::erase_if(peers_, [](const auto& entry) { return entry.second.expired(); });
  // The peer's buffer is unknown, but most peers are on this host.
  auto peer = std::make_shared<transport::Peer>(link::ReceiveBufferOf(*ranges_.front().fd));
  peers_[key] = peer;
  return peer;
}

}  // namespace urxe::device
