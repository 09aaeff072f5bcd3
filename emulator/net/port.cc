#include "emulator/net/port.h"

#include "emulator/link/udp_socket.h"

namespace urxe::net {

Result<std::unique_ptr<Port>> Port::Create(run::RunState& run, const run::RunDirectory& directory,
                                           FaultyLink::Deliver to_device) {
  auto links = Links::Join(run, directory);
  if (!links) return Pass(links);
  auto pending_acks = links->membership.OpenPendingAcks();
  if (!pending_acks) return Pass(pending_acks);
  return std::make_unique<Port>(run, directory, std::move(to_device), std::move(*links),
                                std::move(*pending_acks));
}

Port::Port(run::RunState& run, const run::RunDirectory& directory, FaultyLink::Deliver to_device,
           Links::Parts links, Mapping pending_acks)
    : links_(run.port, std::move(links)),
      pending_acks_(std::move(pending_acks)),
      faulty_link_(
          run, directory, [this](const link::Frame& frame) { links_.Queue(frame); },
          std::move(to_device)),
      outbox_(links_, faulty_link_, pending_acks_.As<fabric::PendingAcks>()) {}

Result<> Port::MakeRoomFor(size_t qps) {
  if (qps > Ranges().size() * link::kQpnsPerRange / 8 * 7) {
    if (auto borrowed = links_.BorrowRange(); !borrowed) return borrowed;
  }
  const uint32_t newest = Ranges().back().value;
  if (histories_.contains(newest)) return {};
  return Broker().OpenQpnHistory(newest).map([&](Mapping history) {
    history.As<fabric::QpnHistory>().TakeOver();
    histories_[newest] = std::move(history);
  });
}

wire::Qpn Port::TakeQpn(const std::function<bool(wire::Qpn)>& is_taken) {
  // The oldest of these is all but never from the younger half.
  constexpr int kCandidates = 24;
  std::minstd_rand bits(random_());
  std::pair<uint32_t, wire::Qpn> oldest{};
  for (int seen = 0; seen < kCandidates && oldest.first != UINT32_MAX;) {
    const uint32_t range = Ranges()[bits() % Ranges().size()].value;
    const auto qpn =
        static_cast<wire::Qpn>(range << link::kRangeBits | bits() % link::kQpnsPerRange);
    if (qpn == wire::kMulticastQpn || is_taken(qpn)) continue;
    oldest = std::max(oldest, {HistoryOf(qpn).AgeOf(qpn), qpn});
    ++seen;
  }
  HistoryOf(oldest.second).Begin(oldest.second);
  return oldest.second;
}

std::shared_ptr<transport::Peer> Port::PeerAt(const wire::Address& address, wire::Qpn qpn) {
  const std::pair key(address, link::RangeOf(qpn));
  if (auto known = peers_[key].lock()) return known;
  std::erase_if(peers_, [](const auto& entry) { return entry.second.expired(); });
  auto peer = std::make_shared<transport::Peer>(links_.RoomAt(key.second));
  peers_[key] = peer;
  return peer;
}

}  // namespace urxe::net
