#include "emulator/broker/cm_router.h"

#include <array>

#include "emulator/cm/answers.h"
#include "emulator/link/udp_socket.h"
#include "emulator/wire/echo.h"

namespace urxe::broker {
namespace {

// Hardware takes milliseconds to make a QP, and programs such as perftest count on their server
// listening again within that time. So a request waits a little for its listener.
constexpr auto kGrace = std::chrono::milliseconds(50);
constexpr size_t kMostWaiting = 256;
constexpr size_t kMostRemembered = 1 << 14;

}  // namespace

void CmRouter::Broadcast(const fabric::Event& event) const {
  for (const Member member : members_) host_.send_event(member, event);
}

void CmRouter::BroadcastStale(wire::CommId id) const {
  Broadcast({fabric::Event::Kind::kStale, static_cast<uint32_t>(id)});
}

void CmRouter::Forget(Member member, std::span<const uint32_t> ranges) {
  ports_.UnbindAll(member);
  if (members_.erase(member) == 0) return;
  std::erase_if(recipients_, [&](const auto& entry) { return entry.second == member; });
  if (fabric::RemoteQps* remote_qps = remote_qps_.Get()) remote_qps->EraseRanges(ranges);
}

void CmRouter::OnFrame(const link::Frame& frame) {
  const wire::Route& route = frame.route;
  const wire::Bytes bytes = frame.packet;
  // An echo that comes here is for a QP that nobody has, or asks whether its process is still to
  // read. One from outside is forged, but the answer is no longer, so it amplifies nothing.
  if (const auto echo = wire::Echo::Parse(bytes); echo && !echo->is_answer && !frame.damaged) {
    using enum wire::Echo::State;
    const bool for_broker = echo->via == wire::Echo::kViaBroker && echo->destination != echo->via;
    if (for_broker && !host_.has_backlog(link::RangeOf(echo->destination))) return;
    return host_.send({{route.destination, route.source},
                       echo->Answer(for_broker ? kBusy : kAbsent, 0).Encode()});
  }
  if (frame.damaged || bytes.size() < wire::kBthSize ||
      wire::DestinationOf(bytes) != wire::kManagementQpn)
    return;
  const std::optional<wire::CmMessage> message = wire::ParseCm(bytes);

  if (message && message->IsRequest()) {
    Request request{fabric::Event::Of(route, bytes), *message, host_.now() + kGrace};
    const bool retried = std::ranges::count(rejected_services_, message->service_id) != 0;
    if (Deliver(request)) return;
    // A client that tries again after a rejection does not count on the wait.
    request.event.late = retried ? 0 : 1;
    waiting_.push_back(request);
  } else if (message && message->remote_id != wire::CommId{}) {
    if (const auto answer = cm::AnswerToUnknown(*message)) Answer(route, *answer);
  } else {
    // A requester that gives up knows no id to name. So every member gets the message, and counts
    // it if it is malformed.
    if (message) {
      std::erase_if(waiting_, [&](const Request& request) {
        return wire::Requester::Of(request.event.route.source, request.message) ==
               wire::Requester::Of(route.source, *message);
      });
    }
    Broadcast(fabric::Event::Of(route, message ? bytes : wire::Bytes()));
  }
}

void CmRouter::DeliverWaiting() {
  const Time now = host_.now();
  for (auto request = waiting_.begin(); request != waiting_.end();) {
    const bool overdue = request->reject_at <= now || waiting_.size() > kMostWaiting;
    const bool delivered = Deliver(*request);
    if (!delivered && overdue) Reject(*request);
    request = delivered || overdue ? waiting_.erase(request) : request + 1;
  }
}

bool CmRouter::Deliver(Request& request) {
  const std::optional<wire::IpHeader> header = wire::IpHeader::In(request.message);
  const PortTable::Claim* listener =
      header ? ports_.ListenerFor(request.message.service_id, header->destination) : nullptr;
  const auto requester = wire::Requester::Of(request.event.route.source, request.message);
  auto recipient = recipients_.find(requester);
  if (recipient == recipients_.end()) {
    if (listener == nullptr || !members_.contains(listener->owner)) return false;
    if (recipients_by_age_.size() == kMostRemembered) {
      recipients_.erase(recipients_by_age_.front());
      recipients_by_age_.pop_front();
    }
    recipient = recipients_.emplace(requester, listener->owner).first;
    recipients_by_age_.push_back(requester);
    std::erase(rejected_services_, request.message.service_id);
  } else if (request.message.kind == wire::CmKind::kReq) {
    // Linux would send an MRA even if the recipient is stopped.
    Answer(request.event.route,
           cm::MraFor(request.message, request.message.remote_response_timeout));
  }
  // If it is no retransmission after all, a recipient that lacks the listener rejects it.
  request.event.id =
      listener != nullptr && listener->owner == recipient->second ? listener->binding.id : 0;
  host_.send_event(recipient->second, request.event);
  return true;
}

// In the order in which Linux looks.
void CmRouter::Reject(const Request& request) {
  using enum wire::RejectReason;
  const wire::CmMessage& message = request.message;
  const fabric::RemoteQps* remote_qps = remote_qps_.Get();
  const wire::CommId stale =
      remote_qps != nullptr && message.IsOffer() ? remote_qps->Find(message) : wire::CommId{};
  wire::RejectReason reason =
      ports_.HasListener(message.service_id) ? kConsumer : kInvalidServiceId;
  if (stale != wire::CommId{}) {
    reason = kStaleConnection;
    BroadcastStale(stale);
  }
  Answer(request.event.route, cm::Rejection(message, reason));
  if (rejected_services_.size() == kMostWaiting) rejected_services_.pop_front();
  rejected_services_.push_back(message.service_id);
}

void CmRouter::Answer(const wire::Route& arrived_by, const wire::CmMessage& answer) const {
  std::array<std::byte, wire::kCmPacketSize> packet{};
  wire::EncodeCm(answer, wire::Psn(), packet);
  host_.send({arrived_by.Reversed(), packet});
}

}  // namespace urxe::broker
