#pragma once

#include <cstdint>

#include "emulator/cm/exchange.h"

namespace urxe::cm {

// One end of the search for the UD QP behind a service: a SIDR_REQ, and its SIDR_REP.
class Lookup final : public Exchange {
 public:
  // The active side: sends the request.
  Lookup(Host& host, wire::CommId id, const wire::Route& route, const wire::CmMessage& request,
         Time now);
  // The passive side.
  Lookup(Host& host, wire::CommId id, const wire::Route& route, const wire::CmMessage& request);

  bool Over() const override { return state_ == State::kOver; }

  // The reply's status accepts or rejects. False unless a request waits for it.
  bool Answer(const wire::CmMessage& reply, Time now);

 private:
  enum class State {
    kAsking,
    kAsked,
    kAnswered,  // Answers repeats, which would otherwise count as new requests.
    kOver,
  };

  void OnMessage(const wire::CmMessage& message, Time now) override;
  void OnRelease(Time now) override;
  void OnTimeout(Time now) override;

  wire::CmMessage Reply(wire::CmMessage reply) const;
  void Enter(State state, Time ends_at = kNever);

  uint64_t service_id_;
  State state_ = State::kOver;
};

}  // namespace urxe::cm
