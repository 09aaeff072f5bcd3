#ifndef URXE_EMULATOR_CM_CONNECTION_H_
#define URXE_EMULATOR_CM_CONNECTION_H_

#include <chrono>
#include <cstdint>
#include <optional>

#include "emulator/cm/host.h"

namespace urxe::cm {

// One end of a connection, from its REQ to the end of its time-wait.
class Connection {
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

  // Linux repeats a message after 4 s and gives up after 70. Both are long for a test run.
  static constexpr auto kFirstRepeat = std::chrono::milliseconds(100);
  static constexpr auto kLongestGap = std::chrono::seconds(1);
  static constexpr auto kPatience = std::chrono::seconds(10);
  // For a peer that has said, with an MRA, that its program is slow.
  static constexpr auto kPatienceAfterMra = std::chrono::seconds(70);
  static constexpr auto kTimeWait = std::chrono::milliseconds(537);

  // The active side: sends the request. Its kind and ids are filled in here.
  Connection(Host& host, wire::CommId id, const wire::Route& route, wire::CmMessage request,
             Time now);
  // The passive side. The route leads back to the requester.
  Connection(Host& host, wire::CommId id, const wire::Route& route, const wire::CmMessage& request);

  State Current() const { return state_; }
  const wire::Route& Route() const { return route_; }
  wire::CommId RemoteId() const { return remote_id_; }
  uint64_t Transaction() const { return transaction_; }
  Time Deadline() const;

  // The program's calls. They return false in a state that does not allow them.
  bool Accept(wire::CmMessage reply, Time now);
  bool Confirm();
  bool Reject(wire::CmMessage rejection, Time now);
  // Data has arrived before the RTU.
  bool Establish();
  // Does nothing where there is nothing to disconnect.
  void Disconnect(Time now);
  // The program has destroyed its id: says farewell, and reports no more.
  void Release(Time now);

  void OnMessage(const wire::CmMessage& message, Time now);
  void OnTimer(Time now);

 private:
  void OnRequestAgain(const wire::CmMessage& request);
  void OnReply(const wire::CmMessage& reply);
  void OnReceipt(const wire::CmMessage& receipt, Time now);
  void OnRejection(const wire::CmMessage& rejection, Time now);
  void OnDisconnectRequest(const wire::CmMessage& request, Time now);
  void GiveUp(Time now);

  wire::CmMessage Addressed(wire::CmKind kind, wire::CmMessage message = {}) const;
  wire::CmMessage Rejection(wire::CmMessage rejection) const;
  wire::CmMessage DisconnectRequest() const;
  std::optional<wire::CmMessage> Farewell() const;

  void Send(const wire::CmMessage& message);
  void SendUntilAnswered(const wire::CmMessage& message, Time now);
  void StartRepeating(Time now);
  void AnswerDisconnect(Time now);
  void Enter(State state, Time ends_at = kNever);
  void Report(Event event, const wire::CmMessage* message = nullptr);

  Host& host_;
  wire::Route route_;
  wire::CommId id_;
  wire::CommId remote_id_{};
  wire::Qpn remote_qpn_{};
  uint64_t guid_ = 0;
  uint64_t transaction_;
  uint64_t disconnect_transaction_ = 0;  // Of the peer's DREQ.
  State state_ = State::kOver;
  std::optional<wire::CmMessage> last_sent_;
  Time repeat_at_ = kNever;
  Time ends_at_ = kNever;
  std::chrono::milliseconds gap_{};
  bool asked_to_wait_ = false;
  bool released_ = false;
};

}  // namespace urxe::cm

#endif  // URXE_EMULATOR_CM_CONNECTION_H_
