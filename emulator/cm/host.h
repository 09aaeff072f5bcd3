#pragma once

#include "emulator/os/time.h"
#include "emulator/wire/cm_message.h"

namespace urxe::cm {

// The state machines are told the time, and never read a clock.

enum class Event {
  kReplied,       // With the REP. Confirm it or reject it.
  kEstablished,   // On the passive side.
  kRejected,      // With the REJ.
  kAnswered,      // With the SIDR_REP, whatever its status.
  kUnreachable,   // A request or a REP has had no answer.
  kDisconnected,  // By the peer's DREQ, or by its answer to ours.
  kDisconnectTimedOut,
  kTimeWaitOver,
};

enum class Repeat { kSent, kReceived };

// The state machines' only way out. In the emulator it is process::CmAgent. No call may re-enter
// them.
class Host {
 public:
  virtual ~Host() = default;

  virtual void Send(const wire::Route& route, const wire::CmMessage& message) = 0;
  // `message` is the one that caused the event, if any did.
  virtual void Report(wire::CommId id, Event event, const wire::CmMessage* message) = 0;
  // What the peer is to be told if this process dies now. Null when there is nothing.
  virtual void SetLastMessage(wire::CommId id, const wire::Route& route,
                              const wire::CmMessage* last_message) = 0;
  // Notes that the connection leads to the QP of this REQ or REP. False if another on this host
  // still does: that one is stale, and is told so later.
  virtual bool ClaimRemoteQp(wire::CommId id, const wire::CmMessage& offer) = 0;
  virtual void ReleaseRemoteQp(wire::CommId id) = 0;
  // A message was sent again for want of an answer, or has arrived again.
  virtual void Count(Repeat /*repeat*/, wire::CmKind /*kind*/) {}
};

}  // namespace urxe::cm
