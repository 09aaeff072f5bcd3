#include "emulator/cm/connection.h"

#include <utility>

#include "emulator/cm/answers.h"

namespace urxe::cm {
namespace {

using wire::CmKind;
using wire::CmMessage;
using wire::CmSubject;
using wire::RejectReason;
using State = Connection::State;

// 69 s, as Linux asks for.
constexpr uint8_t kServiceTimeout = 24;

}  // namespace

Connection::Connection(Host& host, wire::CommId id, const wire::Route& route,
                       const CmMessage& request, Time now)
    : Exchange(host, id, route, request.transaction), guid_(request.guid) {
  Enter(State::kRequestSent);
  SendUntilAnswered(Addressed(CmKind::kReq, request), now, kTimeout);
}

Connection::Connection(Host& host, wire::CommId id, const wire::Route& route,
                       const CmMessage& request)
    : Exchange(host, id, route, request.transaction),
      remote_qpn_(request.qpn),
      xrc_target_(request.transport == wire::CmTransport::kExtended) {
  LearnPeerId(request);
  Enter(State::kRequestReceived);
}

bool Connection::Accept(CmMessage reply, Time now) {
  if (state_ != State::kRequestReceived) return false;
  guid_ = reply.guid;
  Enter(State::kReplySent);
  SendUntilAnswered(Addressed(CmKind::kRep, reply), now, kLongTimeout);
  return true;
}

bool Connection::Confirm(Time now) {
  if (state_ != State::kReplyReceived) return false;
  Enter(State::kEstablished);
  Send(Addressed(CmKind::kRtu));
  if (disconnect_waits_) TakeDisconnect(now);
  return true;
}

bool Connection::Reject(CmMessage rejection, Time now) {
  if (state_ >= State::kEstablished) return false;
  // A peer that has our REP may be established, and then retransmits nothing, so a lost REJ would
  // stay lost.
  const bool peer_may_be_quiet = state_ == State::kReplySent;
  Send(Rejection(rejection));
  // The state lasts as long as the peer may retransmit. Otherwise its REQ would count as a new one.
  Enter(State::kRefused, now + kTimeout);
  if (peer_may_be_quiet) StartRepeating(now);
  return true;
}

bool Connection::Establish() {
  if (state_ != State::kReplySent) return false;
  Enter(State::kEstablished);
  Report(Event::kEstablished);
  return true;
}

void Connection::Disconnect(Time now) {
  if (state_ == State::kDisconnectReceived) return AnswerDisconnect(now);
  if (state_ != State::kEstablished) return;
  Enter(State::kDisconnectSent);
  SendUntilAnswered(DisconnectRequest(), now, kTimeout);
}

void Connection::OnStale(Time now) {
  if (state_ == State::kEstablished) Disconnect(now);
}

void Connection::OnRelease(Time now) {
  ReleaseRemoteQp();
  if (xrc_target_ && state_ == State::kEstablished) return Enter(State::kOver);
  const RejectReason reason =
      state_ == State::kRequestSent ? RejectReason::kTimeout : RejectReason::kConsumer;
  if (!Reject({.reason = reason}, now)) Disconnect(now);
}

void Connection::OnMessage(const CmMessage& message, Time now) {
  switch (message.kind) {
    case CmKind::kReq:
      return OnRequestAgain(message);
    case CmKind::kMra:
      return OnMra(message, now);
    case CmKind::kRej:
      return OnRejection(message, now);
    case CmKind::kRep:
      return OnReply(message);
    case CmKind::kRtu:
      Establish();
      return;
    case CmKind::kDreq:
      return OnDisconnectRequest(message, now);
    case CmKind::kDrep:
      return OnDisconnectReply(now);
    case CmKind::kSidrReq:
    case CmKind::kSidrRep:
      return;
  }
}

void Connection::OnRequestAgain(const CmMessage& request) {
  if (state_ == State::kRequestReceived) {
    SendOnce(Addressed(CmKind::kMra, MraFor(request, kServiceTimeout)));
  } else if (state_ == State::kReplySent || LastSentIs(CmKind::kRej)) {
    SendAgain();
  }
}

void Connection::OnReply(const CmMessage& reply) {
  if (state_ == State::kRequestSent) {
    // As on Linux, the request stays open.
    if (!ClaimRemoteQp(reply))
      return SendOnce(cm::Rejection(reply, RejectReason::kStaleConnection));
    LearnPeerId(reply);
    remote_qpn_ = reply.SenderQpn();
    Enter(State::kReplyReceived);
    Report(Event::kReplied, &reply);
  } else if (state_ == State::kReplyReceived) {
    SendOnce(MraFor(reply, kServiceTimeout));
  } else if (state_ != State::kRefused) {
    SendOnce(Addressed(CmKind::kRtu));
  } else if (LastSentIs(CmKind::kRej) && RemoteId() == reply.local_id) {
    SendAgain();
  } else {
    SendOnce(cm::Rejection(reply, RejectReason::kInvalidCommId));
  }
}

void Connection::OnMra(const CmMessage& mra, Time now) {
  const State waiting = mra.subject == CmSubject::kReq ? State::kRequestSent : State::kReplySent;
  if (state_ == waiting && !std::exchange(got_mra_, true)) EndStageAt(now + kLongTimeout);
}

void Connection::OnRejection(const CmMessage& rejection, Time now) {
  if (state_ > State::kDisconnectSent) return;
  Enter(State::kRefused, now + kTimeout);
  Report(Event::kRejected, &rejection);
}

void Connection::OnDisconnectRequest(const CmMessage& request, Time now) {
  if (state_ == State::kRequestSent || state_ == State::kRequestReceived ||
      state_ == State::kDisconnectReceived)
    return;
  disconnect_transaction_ = request.transaction;
  if (state_ >= State::kTimeWait) {
    SendOnce(DisconnectReply());
  } else if (state_ == State::kReplyReceived) {
    // Linux drops it and takes a repeat, which a peer of ours may have stopped sending by then.
    disconnect_waits_ = true;
  } else {
    TakeDisconnect(now);
  }
}

void Connection::OnDisconnectReply(Time now) {
  if (state_ != State::kDisconnectSent && state_ != State::kDisconnectReceived) return;
  const bool is_news = state_ == State::kDisconnectSent;
  Enter(State::kTimeWait, now + kTimeWait);
  if (is_news) Report(Event::kDisconnected);
}

void Connection::OnTimeout(Time now) {
  switch (state_) {
    case State::kRequestSent:
    case State::kReplySent:
      Reject({.reason = RejectReason::kTimeout}, now);
      return Report(Event::kUnreachable);
    case State::kDisconnectSent:
      Enter(State::kTimeWait, now + kTimeWait);
      return Report(Event::kDisconnectTimedOut);
    case State::kTimeWait:
      Report(Event::kTimeWaitOver);
      return Enter(State::kOver);
    default:
      return Enter(State::kOver);
  }
}

CmMessage Connection::Rejection(CmMessage rejection) const {
  rejection.subject = state_ == State::kRequestReceived ? CmSubject::kReq
                      : state_ == State::kReplyReceived ? CmSubject::kRep
                                                        : CmSubject::kOther;
  if (rejection.reason == RejectReason::kTimeout) {
    // The peer's id may be unknown, so Linux finds its connection by our GUID.
    rejection.guid = guid_;
    rejection.reject_info_size = sizeof(rejection.guid);
  }
  return Addressed(CmKind::kRej, rejection);
}

CmMessage Connection::DisconnectRequest() const {
  return Addressed(CmKind::kDreq, {.qpn = remote_qpn_});
}

CmMessage Connection::DisconnectReply() const {
  CmMessage reply = Addressed(CmKind::kDrep);
  reply.transaction = disconnect_transaction_;
  return reply;
}

std::optional<CmMessage> Connection::LastMessage() const {
  if (xrc_target_ && state_ == State::kEstablished) return std::nullopt;
  switch (state_) {
    case State::kRequestSent:
      return Rejection({.reason = RejectReason::kTimeout});
    case State::kRequestReceived:
    case State::kReplySent:
    case State::kReplyReceived:
      // A REJ has no QPN. This one is for the DREQ that may have to take its place.
      return Rejection({.qpn = remote_qpn_, .reason = RejectReason::kConsumer});
    case State::kEstablished:
    case State::kDisconnectSent:
      return DisconnectRequest();
    case State::kDisconnectReceived:
      return DisconnectReply();
    default:
      return std::nullopt;
  }
}

void Connection::SendUntilAnswered(const CmMessage& message, Time now, Time::duration timeout) {
  Send(message);
  StartRepeating(now);
  EndStageAt(now + timeout);
}

// As on Linux, the DREP waits for the program to disconnect, even if its own DREQ has crossed.
void Connection::TakeDisconnect(Time now) {
  if (IsReleased()) return AnswerDisconnect(now);
  Enter(State::kDisconnectReceived);
  Report(Event::kDisconnected);
}

void Connection::AnswerDisconnect(Time now) {
  Send(DisconnectReply());
  Enter(State::kTimeWait, now + kTimeWait);
}

void Connection::Enter(State state, Time ends_at) {
  state_ = state;
  if (state >= State::kTimeWait) ReleaseRemoteQp();
  BeginStage(ends_at, LastMessage());
}

}  // namespace urxe::cm
