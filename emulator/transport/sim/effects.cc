#include "emulator/transport/sim/effects.h"

#include <algorithm>
#include <utility>

#include "emulator/wire/grh.h"

namespace urxe::transport::sim {
namespace {

using kabi::WcOpcode;
using kabi::WcStatus;
using wire::Operation;

bool TakesReceive(const Action& action) { return action.inbox != nullptr; }
bool Persists(const Action& action) { return action.Persists(); }

// For how many bytes they begin alike.
size_t Agreement(wire::Bytes a, wire::Bytes b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

}  // namespace

Effects::Effects(const Path& path, const Script& script)
    : path_(path),
      script_(script),
      mtu_(path.requester.Attributes().Mtu()),
      first_psn_(path.requester.SendPsn()),
      model_(script.target->Bytes().begin(), script.target->Bytes().end()) {
  for (const Action& action : std::span(script.actions).first(script.correct)) {
    for (uint32_t offset = 0; !action.operation->IsLocal(); offset += mtu_) {
      const bool last = !action.operation->CarriesData() || action.length - offset <= mtu_;
      pieces_.push_back({&action, offset, last});
      if (last) break;
    }
    ends_.push_back(pieces_.size());
  }

  Qp& responder = path.responder;
  responder.persist = [this](memory::UserRange range) { return CheckPersisted(range); };
  responder.on_receive_completion = [this, &responder] {
    CheckReceive(responder.receive_completions.back());
  };
  if (responder.IsReliable()) {
    due_ = pieces_;
  } else {
    responder.on_request = [this](const wire::Packet& packet) { OnUnreliablePacket(packet); };
  }
}

void Effects::OnUnreliablePacket(const wire::Packet& packet) {
  const size_t index = packet.psn - first_psn_;
  script_.Require(index < pieces_.size(), "only what was posted is sent");
  const Piece& piece = pieces_[index];
  const Action& action = *piece.action;
  const bool follows = std::exchange(continuation_, 0) == index;
  const bool needs_receive = action.Is(Operation::kSend) || (TakesReceive(action) && piece.last);
  if (path_.responder.Failed() || (piece.offset != 0 && !follows) ||
      (needs_receive && action.inbox->Posted() == receives_due_)) {
    return;
  }
  due_.push_back(piece);
  continuation_ = index + 1;
  if (needs_receive && piece.last) ++receives_due_;
}

void Effects::CheckDone(const Action& action) {
  const size_t end = ends_[action.request.wr_id];
  if (!path_.requester.IsReliable()) {
    return script_.Require(path_.requester.Counted(Counter::kSentPackets) >= end,
                           "a send succeeds only once it has left", &action);
  }
  script_.Require(!TakesReceive(action) || received_ >= end,
                  "a send succeeds only once it is received", &action);
  script_.Require(!action.Persists() || persisted_ >= end,
                  "a FLUSH succeeds only once it is on disk", &action);
  CheckTarget(end, action);
}

void Effects::CheckReceive(const Qp::Received& received) {
  const auto named = std::ranges::find_if(path_.inboxes, [&](const Inbox* inbox) {
    return path_.inboxes.size() == 1 || inbox->Shared()->Number() == received.xrc_srq;
  });
  const List* list =
      named != path_.inboxes.end() ? (*named)->Complete(received.completion.wr_id) : nullptr;
  script_.Require(list != nullptr, "receives complete once and in order");

  const WcStatus status{received.completion.status};
  if (status != WcStatus::kSuccess) {
    script_.Require(path_.responder.Failed(), "errors fail the QP");
    size_t cursor = received_;
    const bool too_short = script_.mistake == Mistake::kShortReceive && !receive_failed_ &&
                           Next(cursor, TakesReceive) == nullptr;
    script_.Require(
        status == WcStatus::kFlushed || (too_short && status == WcStatus::kLocalLengthError),
        "a receive has the right status");
    receive_failed_ = true;
    return;
  }
  const Action* action = Next(received_, TakesReceive);
  script_.Require(action != nullptr && !receive_failed_, "no message arrives that is not due");
  script_.Require(action->inbox == *named, "a message goes to the SRQ that it names", action);
  CheckMessage(*action, received, *list);
  CheckTarget(received_, *action);
}

void Effects::CheckMessage(const Action& action, const Qp::Received& received,
                           const List& list) const {
  const ib_uverbs_wc& completion = received.completion;
  const bool datagram = path_.responder.Type() == kabi::QpType::kUd;
  const size_t start = datagram ? sizeof(wire::Grh) : 0;
  const uint16_t extra = action.operation->extra_header;
  const uint32_t flags = (datagram ? kabi::kWcGrh : 0) |
                         (extra == wire::kImmediate ? kabi::kWcWithImm : 0) |
                         (extra == wire::kIeth ? kabi::kWcWithInvalidate : 0);
  const WcOpcode opcode =
      action.Is(Operation::kSend) ? WcOpcode::kReceive : WcOpcode::kReceiveWriteWithImm;
  script_.Require(
      WcOpcode{completion.opcode} == opcode && completion.byte_len == start + action.length &&
          completion.wc_flags == flags && completion.src_qp == action.request.remote_qpn &&
          (extra == 0 || completion.ex.imm_data == action.request.immediate) &&
          received.solicited == action.Has(kabi::kSendSolicited),
      "a receive's completion describes its message", &action);

  const Data contents = list.Contents();
  script_.Require(
      action.found.empty() || Same(std::span(contents).subspan(start, action.length), action.found),
      "a receive holds its message", &action);
  script_.Require(extra != wire::kIeth ||
                      !path_.responder.Owner().keys.Resolve(memory::Key{action.request.immediate},
                                                            {kDomain, action.request.remote_qpn}, 0,
                                                            script_.target->Iova(), 1),
                  "a SEND_WITH_INV closes its window", &action);
}

memory::Persisted Effects::CheckPersisted(memory::UserRange range) {
  const Action* action = Next(persisted_, Persists);
  if (action == nullptr && script_.mistake == Mistake::kBrokenDisk)
    return memory::Persisted::kIoError;
  script_.Require(action != nullptr, "each FLUSH persists once");
  script_.Require(
      range.start == script_.target->Address(action->offset) && range.size == action->length &&
          Same(script_.target->Bytes().subspan(action->offset, action->length), action->found),
      "a FLUSH persists its range, after all earlier stores and before any later", action);
  return memory::Persisted::kYes;
}

// The first `least` pieces must have landed.
void Effects::CheckTarget(size_t least, const Action& action) {
  if (script_.ordering_flags != 0) return CheckRelaxedTarget(least, action);
  CheckOrderedTarget(least, &action);
}

// The responder may have got further, but only by whole pieces.
void Effects::CheckOrderedTarget(size_t least, const Action* action) {
  while (stored_ < least || !Same(model_, script_.target->Bytes())) {
    script_.Require(stored_ < due_.size(), "each store lands once and in order", action);
    StoreNext();
  }
}

// Any bytes of later pieces may have landed too.
void Effects::CheckRelaxedTarget(size_t least, const Action& action) {
  while (stored_ < least) StoreNext();
  const wire::Bytes target = script_.target->Bytes();
  for (size_t at = 0; at < target.size();) {
    size_t explained = Agreement(target.subspan(at), std::span(model_).subspan(at));
    for (size_t i = stored_; explained == 0 && i < due_.size(); ++i) {
      const Action& later = *due_[i].action;
      if (at < later.offset || at >= later.offset + later.stored.size()) continue;
      explained = Agreement(target.subspan(at), std::span(later.stored).subspan(at - later.offset));
    }
    script_.Require(explained != 0, "a completion waits for the stores before it", &action);
    at += explained;
  }
}

void Effects::StoreNext() {
  const auto [action, offset, last] = due_[stored_++];
  if (action->stored.empty()) return;
  std::copy_n(&action->stored[offset], std::min(mtu_, action->length - offset),
              &model_[action->offset + offset]);
}

void Effects::CheckEnd() {
  const bool reliable = path_.responder.IsReliable();
  script_.Require(reliable || Next(received_, TakesReceive) == nullptr,
                  "a message that arrives whole and finds a receive is delivered");
  CheckOrderedTarget(reliable ? 0 : due_.size(), nullptr);
  script_.Require(script_.target->CanariesLive(), "nothing lands outside the target");
}

const Action* Effects::Next(size_t& cursor, bool (*wanted)(const Action&)) const {
  while (cursor < due_.size()) {
    const Piece& piece = due_[cursor++];
    if (piece.last && wanted(*piece.action)) return piece.action;
  }
  return nullptr;
}

}  // namespace urxe::transport::sim
