#include "emulator/transport/unreliable_sender.h"

#include <algorithm>

#include "emulator/transport/request.h"

namespace urxe::transport {
namespace {

using kabi::QpState;

// After this much, the process's other work gets a turn.
constexpr size_t kTurnBytes = 1 << 20;

}  // namespace

void UnreliableSender::Run(Time now) {
  budget_ = kTurnBytes;
  while (MayGoOn()) {
    const SendWqe wqe = qp_.send_queue.Peek(sent_);
    std::optional<Failure> failure = offset_ == 0 ? CheckRequest(qp_, wqe) : std::nullopt;
    if (!failure && wqe.operation != nullptr && !wqe.operation->IsLocal()) {
      auto progress = Send(wqe, now);
      if (progress == Progress::kPaused) break;
      if (progress) continue;
      failure = std::move(progress.error());
    }
    CompleteSent();
    if (failure) {
      qp_.FailSend(wqe, *failure);
    } else {
      RunLocal(qp_, wqe);
    }
  }
  CompleteSent();
  if (qp_.attributes.state >= QpState::kSqe) offset_ = 0;
  if (offset_ == 0) qp_.OnSendQueueIdle();
}

bool UnreliableSender::MayGoOn() const {
  const QpState state = qp_.attributes.state;
  return qp_.send_queue.Released() > sent_ &&
         (state == QpState::kRts || (state == QpState::kSqd && offset_ != 0));
}

tl::expected<UnreliableSender::Progress, Failure> UnreliableSender::Send(const SendWqe& wqe,
                                                                         Time now) {
  auto destination = DestinationOf(wqe);
  if (!destination) return Pass(destination);
  while (true) {
    const size_t size = std::min<uint64_t>(wqe.length - offset_, qp_.attributes.Mtu());
    const Time clear_at =
        size > budget_ ? now + Duration(1) : qp_.network.Pace(*destination, size, now);
    if (clear_at > now) {
      qp_.scheduler.WakeAt(clear_at);
      return Progress::kPaused;
    }
    wire::Packet packet = RequestHeaders(qp_, wqe, offset_, wqe.length);
    packet.destination = destination->qpn;
    packet.psn = next_;
    packet.source = qp_.qpn;
    packet.qkey =
        (wqe.datagram.qkey & kabi::kControlledQkey) != 0 ? qp_.attributes.qkey : wqe.datagram.qkey;
    if (auto failure = SendRequest(qp_, wqe, offset_, destination->route, packet))
      return tl::unexpected(std::move(*failure));

    next_ = next_ + 1;
    budget_ -= size;
    offset_ += size;
    if (packet.opcode->IsLast()) break;
  }
  offset_ = 0;
  ++sent_;
  return Progress::kSent;
}

tl::expected<Destination, Failure> UnreliableSender::DestinationOf(const SendWqe& wqe) const {
  if (qp_.type != kabi::QpType::kUd)
    return Destination{qp_.attributes.route, qp_.attributes.peer_qpn};
  const std::optional<wire::Route> route = wqe.datagram.address_handle != 0
                                               ? qp_.network.RouteOf(wqe.datagram.address_handle)
                                               : qp_.network.RouteTo(*wqe.datagram.address);
  if (!route) {
    return tl::unexpected(
        Failure{kabi::WcStatus::kLocalQpOperationError,
                "its AH has been destroyed, or is in another PD than the QP, or of another port"});
  }
  return Destination{*route, wqe.datagram.qpn};
}

void UnreliableSender::CompleteSent() {
  if (sent_ == 0) return;
  // Whoever sees a completion may exit at once.
  qp_.network.Transmit();
  for (; sent_ > 0; --sent_) qp_.CompleteSend(qp_.send_queue.Peek());
}

}  // namespace urxe::transport
