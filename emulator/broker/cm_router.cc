#include "emulator/broker/cm_router.h"

#include <algorithm>
#include <array>
#include <climits>

#include "emulator/broker/shared_memory.h"
#include "emulator/cm/answers.h"
#include "emulator/fabric/remote_qps.h"
#include "emulator/wire/echo.h"

namespace urxe::broker {
namespace {

// Hardware takes milliseconds to make a QP, and programs such as perftest count on their server
// listening again within that time. So a request waits a little for its listener.
constexpr auto kGrace = std::chrono::milliseconds(50);
constexpr size_t kMostWaiting = 256;
constexpr size_t kMostRemembered = 1 << 14;

fabric::Letter LetterOf(const wire::Route& route, wire::Bytes packet) {
  fabric::Letter letter{
      .route = route, .size = static_cast<uint16_t>(std::min(packet.size(), wire::kCmPacketSize))};
  std::ranges::copy(packet.first(letter.size), letter.packet.begin());
  return letter;
}

// A full mailbox loses the letter, and its sender repeats it.
void Post(const Fd& mailbox, const fabric::Letter& letter) {
  send(*mailbox, &letter, sizeof(letter), MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace

Result<Fd> CmRouter::OpenMailbox(PortTable::Owner member) {
  std::array<int, 2> pair{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair.data()) != 0) return Cannot("open a socket");
  const int most = INT_MAX;
  setsockopt(pair[0], SOL_SOCKET, SO_SNDBUF, &most, sizeof(most));
  mailboxes_[member] = Fd(pair[0]);
  return Fd(pair[1]);
}

Result<Fd> CmRouter::OpenRemoteQps() {
  if (!remote_qps_file_) {
    auto file = ShareMemory("urxe-remote-qps", sizeof(fabric::RemoteQps), remote_qps_);
    if (!file) return file;
    remote_qps_file_ = std::move(*file);
  }
  return Fd(dup(*remote_qps_file_));
}

void CmRouter::TellStale(wire::CommId id) const {
  for (const auto& [member, mailbox] : mailboxes_) Post(mailbox, {.stale = id});
}

void CmRouter::Forget(PortTable::Owner member, std::span<const uint32_t> ranges) {
  ports_.UnbindAll(member);
  if (mailboxes_.erase(member) == 0) return;
  std::erase_if(takers_, [&](const auto& entry) { return entry.second == member; });
  if (remote_qps_file_) remote_qps_.As<fabric::RemoteQps>().EraseRanges(ranges);
}

void CmRouter::OnFrame(const link::Frame& frame) {
  const wire::Route& route = frame.route;
  const wire::Bytes bytes = frame.packet;
  // Nobody has that QP. One from another host would have to be forged, and is as long as its
  // answer.
  if (const auto echo = wire::Echo::Parse(bytes); echo && !echo->is_answer && !frame.damaged)
    return sender_.Queue(
        {{route.destination, route.source}, echo->Answer(wire::Echo::State::kAbsent, 0).Encode()});
  if (frame.damaged || bytes.size() < wire::kBthSize ||
      wire::DestinationOf(bytes) != wire::kManagementQpn)
    return;
  const std::optional<wire::CmMessage> message = wire::ParseCm(bytes);

  if (message && message->IsRequest()) {
    Request request{LetterOf(route, bytes), *message, std::chrono::steady_clock::now() + kGrace};
    if (!Deliver(request)) waiting_.push_back(request);
  } else if (message && message->remote_id != wire::CommId{}) {
    if (const auto answer = cm::AnswerToUnknown(*message)) Answer(route, *answer);
  } else {
    // A requester that gives up knows no id to name. What is malformed, all count.
    if (message) {
      std::erase_if(waiting_, [&](const Request& request) {
        return wire::Requester::Of(request.letter.route.source, request.message) ==
               wire::Requester::Of(route.source, *message);
      });
    }
    for (const auto& [member, mailbox] : mailboxes_)
      Post(mailbox, LetterOf(route, message ? bytes : wire::Bytes()));
  }
}

void CmRouter::Settle(Time now) {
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
  const auto requester = wire::Requester::Of(request.letter.route.source, request.message);
  auto taker = takers_.find(requester);
  if (taker == takers_.end()) {
    if (listener == nullptr || !mailboxes_.contains(listener->owner)) return false;
    if (takers_by_age_.size() == kMostRemembered) {
      takers_.erase(takers_by_age_.front());
      takers_by_age_.pop_front();
    }
    taker = takers_.emplace(requester, listener->owner).first;
    takers_by_age_.push_back(requester);
  } else if (request.message.kind == wire::CmKind::kReq) {
    // The taker may be stopped, which would not keep Linux from asking the requester to wait.
    Answer(request.letter.route,
           cm::PleaseWait(request.message, request.message.remote_response_timeout));
  }
  // The taker rejects what is no repeat after all, unless it has the listener.
  request.letter.listener =
      listener != nullptr && listener->owner == taker->second ? listener->binding.id : 0;
  Post(mailboxes_.at(taker->second), request.letter);
  return true;
}

// In the order in which Linux looks.
void CmRouter::Reject(const Request& request) {
  using enum wire::RejectReason;
  const wire::CmMessage& message = request.message;
  const wire::CommId stale = remote_qps_file_ && message.IsOffer()
                                 ? remote_qps_.As<fabric::RemoteQps>().Find(message)
                                 : wire::CommId{};
  wire::RejectReason reason =
      ports_.HasListener(message.service_id) ? kConsumer : kInvalidServiceId;
  if (stale != wire::CommId{}) {
    reason = kStaleConnection;
    TellStale(stale);
  }
  Answer(request.letter.route, cm::Rejection(message, reason));
}

void CmRouter::Answer(const wire::Route& arrived_by, const wire::CmMessage& answer) {
  sender_.Queue(arrived_by.Reversed(), wire::EncodeCm(answer, wire::Psn(), sender_.Buffer()));
}

}  // namespace urxe::broker
