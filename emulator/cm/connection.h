#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "emulator/cm/exchange.h"

namespace urxe::cm {

// One end of a connection, from its REQ to the end of its time-wait.
class Connection final : public Exchange {
 public:
  enum class State {
    kRequestSent,
    kRequestReceived,
    kReplySent,
    kReplyReceived,
    kEstablished,
    kDisconnectSent,
    kDisconnectReceived,
    kTimeWait,  // After a disconnection: answers duplicates.
    kRefused,   // After a rejection or a timeout: likewise.
    kOver,
  };

  static constexpr auto kTimeWait = std::chrono::milliseconds(537);

  // The active side: sends the request. Its kind and ids are filled in here.
  Connection(Host& host, wire::CommId id, const wire::Route& route, const wire::CmMessage& request,
             Time now);
  // The passive side, whose caller has claimed the remote QP. The route leads back to the
  // requester.
  Connection(Host& host, wire::CommId id, const wire::Route& route, const wire::CmMessage& request);

  State Current() const { return state_; }
  bool Over() const override { return state_ == State::kOver; }

  // The program's calls. They return false in a state that does not allow them.
  bool Accept(wire::CmMessage reply, Time now);
  bool Confirm(Time now);
  bool Reject(wire::CmMessage rejection, Time now);
  // Data has arrived before the RTU.
  bool Establish();
  // Does nothing where there is nothing to disconnect.
  void Disconnect(Time now);
  // The peer has offered its QP for another connection.
  void OnStale(Time now);

 private:
  void OnRequestAgain(const wire::CmMessage& request);
  void OnReply(const wire::CmMessage& reply);
  void OnMra(const wire::CmMessage& mra, Time now);
  void OnRejection(const wire::CmMessage& rejection, Time now);
  void OnDisconnectRequest(const wire::CmMessage& request, Time now);
  void OnDisconnectReply(Time now);
  void OnMessage(const wire::CmMessage& message, Time now) override;
  void OnRelease(Time now) override;
  void OnTimeout(Time now) override;

  wire::CmMessage Rejection(wire::CmMessage rejection) const;
  wire::CmMessage DisconnectRequest() const;
  wire::CmMessage DisconnectReply() const;
  std::optional<wire::CmMessage> LastMessage() const;

  void SendUntilAnswered(const wire::CmMessage& message, Time now, Time::duration timeout);
  void TakeDisconnect(Time now);
  void AnswerDisconnect(Time now);
  void Enter(State state, Time ends_at = kNever);

  wire::Qpn remote_qpn_{};
  uint64_t guid_ = 0;
  uint64_t disconnect_transaction_ = 0;  // Of the peer's DREQ.
  State state_ = State::kOver;
  bool got_mra_ = false;
  bool disconnect_waits_ = false;  // A DREQ came before we had confirmed the REP.
  bool xrc_target_ = false;        // Its QP may outlive the id, so no DREQ is sent for it.
};

}  // namespace urxe::cm
