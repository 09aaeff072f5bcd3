#include "emulator/cm/lookup.h"

namespace urxe::cm {
namespace {

using wire::CmKind;
using wire::CmMessage;

constexpr CmMessage kRejection{.status = wire::LookupStatus::kRejected};

}  // namespace

Lookup::Lookup(Host& host, wire::CommId id, const wire::Route& route, const CmMessage& request,
               Time now)
    : Exchange(host, id, route, request.transaction), service_id_(request.service_id) {
  // No MRA tells a slow program from a silent host here.
  Enter(State::kAsking, now + kLongTimeout);
  Send(Addressed(CmKind::kSidrReq, request));
  StartRepeating(now);
}

Lookup::Lookup(Host& host, wire::CommId id, const wire::Route& route, const CmMessage& request)
    : Exchange(host, id, route, request.transaction), service_id_(request.service_id) {
  LearnPeerId(request);
  Enter(State::kAsked);
}

bool Lookup::Answer(const CmMessage& reply, Time now) {
  if (state_ != State::kAsked) return false;
  Send(Reply(reply));
  Enter(State::kAnswered, now + kTimeout);
  return true;
}

void Lookup::OnMessage(const CmMessage& message, Time /*now*/) {
  if (message.kind == CmKind::kSidrReq && state_ == State::kAnswered) SendAgain();
  if (message.kind == CmKind::kSidrRep && state_ == State::kAsking &&
      message.transaction == Transaction()) {
    Enter(State::kOver);
    Report(Event::kAnswered, &message);
  }
}

// No message takes a request back.
void Lookup::OnRelease(Time now) {
  if (state_ == State::kAsking) Enter(State::kOver);
  Answer(kRejection, now);
}

void Lookup::OnTimeout(Time /*now*/) {
  if (state_ == State::kAsking) Report(Event::kUnreachable);
  Enter(State::kOver);
}

CmMessage Lookup::Reply(CmMessage reply) const {
  reply.service_id = service_id_;
  return Addressed(CmKind::kSidrRep, reply);
}

void Lookup::Enter(State state, Time ends_at) {
  state_ = state;
  BeginStage(ends_at, state == State::kAsked ? std::optional(Reply(kRejection)) : std::nullopt);
}

}  // namespace urxe::cm
