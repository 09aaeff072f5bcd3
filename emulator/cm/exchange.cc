#include "emulator/cm/exchange.h"

namespace urxe::cm {

using wire::CmMessage;

void Exchange::Release(Time now) {
  released_ = true;
  OnRelease(now);
}

void Exchange::Receive(const CmMessage& message, Time now) {
  if (received_[IndexOf(message.kind)]) host_.Count(Repeat::kReceived, message.kind);
  received_.set(IndexOf(message.kind));
  OnMessage(message, now);
}

void Exchange::OnTimer(Time now) {
  if (now >= ends_at_) return OnTimeout(now);
  if (now < repeat_at_ || !last_sent_) return;
  SendAgain();
  host_.Count(Repeat::kSent, last_sent_->kind);
  gap_ = std::min<std::chrono::milliseconds>(2 * gap_, kLongestGap);
  repeat_at_ = now + gap_;
}

void Exchange::LearnPeerId(const CmMessage& first) {
  remote_id_ = first.local_id;
  received_.set(IndexOf(first.kind));
}

CmMessage Exchange::Addressed(wire::CmKind kind, CmMessage message) const {
  message.kind = kind;
  message.transaction = transaction_;
  message.local_id = id_;
  message.remote_id = remote_id_;
  return message;
}

void Exchange::BeginStage(Time ends_at, const std::optional<CmMessage>& last_message) {
  repeat_at_ = kNever;
  ends_at_ = ends_at;
  host_.SetLastMessage(id_, route_, last_message ? &*last_message : nullptr);
}

void Exchange::Send(const CmMessage& message) {
  last_sent_ = message;
  host_.Send(route_, message);
}

void Exchange::SendAgain() {
  if (last_sent_) host_.Send(route_, *last_sent_);
}

void Exchange::StartRepeating(Time now) {
  gap_ = kFirstRepeat;
  repeat_at_ = now + gap_;
}

void Exchange::Report(Event event, const CmMessage* message) {
  if (!released_) host_.Report(id_, event, message);
}

}  // namespace urxe::cm
