#pragma once

#include <algorithm>
#include <bitset>
#include <chrono>
#include <cstdint>
#include <optional>

#include "emulator/cm/host.h"

namespace urxe::cm {

// One end of an exchange of CM messages: the base of Connection and Lookup. It knows the peer, and
// retransmits a message until that is answered.
class Exchange {
 public:
  // Linux repeats a message after 4 s and gives up after 70. Both are long for a test run.
  static constexpr auto kFirstRepeat = std::chrono::milliseconds(100);
  static constexpr auto kLongestGap = std::chrono::seconds(1);
  static constexpr auto kTimeout = std::chrono::seconds(10);
  // For a peer that may be there, with a program that is slow or stopped.
  static constexpr auto kLongTimeout = std::chrono::seconds(70);

  Exchange(const Exchange&) = delete;
  virtual ~Exchange() = default;

  const wire::Route& Route() const { return route_; }
  wire::CommId RemoteId() const { return remote_id_; }
  uint64_t Transaction() const { return transaction_; }
  Time Deadline() const { return std::min(repeat_at_, ends_at_); }
  virtual bool Over() const = 0;

  // The program has destroyed its id. Rejects or disconnects, and reports no more events.
  void Release(Time now);

  void Receive(const wire::CmMessage& message, Time now);
  void OnTimer(Time now);

 protected:
  // The route leads to the peer.
  Exchange(Host& host, wire::CommId id, const wire::Route& route, uint64_t transaction)
      : host_(host), route_(route), id_(id), transaction_(transaction) {}

  virtual void OnMessage(const wire::CmMessage& message, Time now) = 0;
  virtual void OnRelease(Time now) = 0;
  // The present stage has run out of time.
  virtual void OnTimeout(Time now) = 0;

  bool IsReleased() const { return released_; }
  bool ClaimRemoteQp(const wire::CmMessage& offer) { return host_.ClaimRemoteQp(id_, offer); }
  void ReleaseRemoteQp() { host_.ReleaseRemoteQp(id_); }

  // Takes the peer's first message.
  void LearnPeerId(const wire::CmMessage& first);
  wire::CmMessage Addressed(wire::CmKind kind, wire::CmMessage message = {}) const;

  // Stops repeating. `last_message` is sent to the peer if the process dies in this stage.
  void BeginStage(Time ends_at, const std::optional<wire::CmMessage>& last_message);
  void EndStageAt(Time ends_at) { ends_at_ = ends_at; }

  void Send(const wire::CmMessage& message);
  // Does not change what SendAgain sends.
  void SendOnce(const wire::CmMessage& message) { host_.Send(route_, message); }
  void SendAgain();
  void StartRepeating(Time now);
  bool LastSentIs(wire::CmKind kind) const { return last_sent_ && last_sent_->kind == kind; }

  void Report(Event event, const wire::CmMessage* message = nullptr);

 private:
  Host& host_;
  wire::Route route_;
  wire::CommId id_;
  wire::CommId remote_id_{};
  uint64_t transaction_;
  std::optional<wire::CmMessage> last_sent_;
  std::bitset<wire::kCmKinds> received_;
  Time repeat_at_ = kNever;
  Time ends_at_ = kNever;
  std::chrono::milliseconds gap_{};
  bool released_ = false;
};

}  // namespace urxe::cm
