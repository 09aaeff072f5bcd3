#pragma once

#include <chrono>
#include <utility>

#include "emulator/os/time.h"
#include "emulator/process/backoff.h"

namespace urxe::process {

// Decides whether a poll that has seen a QP's last request completed waits for the peer's WRITE.
// Programs that exchange WRITEs poll only for their own, and then spin on memory. The peer's would
// have to wake the engine's thread, which takes many round trips.
//
// It waits only after such a WRITE has been missed, and only for as long as they then come
// promptly.
class AnswerWait {
 public:
  // Outlasts a wake-up of the peer's engine, since the peer may not be waiting yet.
  static constexpr auto kLongest = std::chrono::microseconds(150);
  static constexpr auto kPrompt = std::chrono::microseconds(15);
  static constexpr int kTries = 4;
  static constexpr int kMostSkips = 4095;

  bool IsOn() const { return tries_ > 0; }

  // Nobody was polling when a WRITE came.
  void OnMissed() {
    if (IsOn()) return End(/*paid=*/false);
    if (std::exchange(completed_, false) && backoff_.MayTry()) tries_ = kTries;
  }
  // A poll has found the last request completed.
  void OnCompleted(Time now) {
    completed_ = true;
    if (IsOn() && since_ == kNever) since_ = now;
  }
  // Any other request than a one-sided one ends the wait in vain.
  void OnRequest(bool one_sided, Time now) {
    if (since_ != kNever) End(/*paid=*/one_sided && now - since_ <= kPrompt);
  }
  bool IsWaiting(Time now) {
    if (since_ != kNever && now - since_ > kLongest) End(/*paid=*/false);
    return since_ != kNever;
  }

 private:
  void End(bool paid) {
    since_ = kNever;
    tries_ = paid ? kTries : tries_ - 1;
    if (paid && backoff_.penalty > 0) --backoff_.penalty;
    if (!IsOn()) backoff_.OnFailure();
  }

  Time since_ = kNever;
  bool completed_ = false;  // Since the last miss.
  int tries_ = 0;
  Backoff<kMostSkips> backoff_;
};

}  // namespace urxe::process
