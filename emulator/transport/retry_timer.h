#pragma once

#include <chrono>
#include <cstdint>

#include "emulator/transport/endpoint.h"

namespace urxe::transport {

// Decides when a requester that hears nothing sends again, and when it gives up.
//
// A try lasts for the QP's timeout, but does not end until it is confirmed that no answer is
// coming. Hardware answers at once, but a peer process may be waiting for a processor.
class RetryTimer {
 public:
  explicit RetryTimer(const Endpoint& qp) : qp_(qp) {}

  Time Deadline() const;
  bool IsRunning() const { return running_; }
  // How long one try lasts, unless the QP's timeout is 0, which is endless.
  Duration Timeout() const;
  // A number that differs for each try.
  uint32_t Try() const { return try_; }

  // Starts afresh, with every retry left.
  void Start(Time now);
  // Starts the same try over.
  void Restart(Time now);
  // Begins the next try. False if no retry is left; the current try then ends at ConfirmSilence.
  bool Retry(Time now);
  void Stop();

  // Nothing more is coming for what has been sent.
  void ConfirmSilence();
  bool IsSilent() const { return silent_; }
  // More has been sent since ConfirmSilence, so an answer may come after all.
  void InquireAgain(Time now);
  // Whether inquiries have gone unanswered for longer than a time slice explains.
  bool IsOverdue() const;

  // Sends nothing until the peer may have a receive. False if rnr_retry is used up.
  bool WaitForReceiver(Time now, uint8_t rnr_timer);
  bool WaitingForReceiver() const { return receiver_ready_at_ != kNever; }
  // The request that found no receive has got through.
  void ForgetRnrRetries() { rnr_retries_ = 0; }

  enum class Due { kNothing, kResumption, kInquiry, kRetry, kGivingUp };
  Due Advance(Time now);

 private:
  Duration FirstGap() const;

  const Endpoint& qp_;
  Time inquire_at_ = kNever;
  Time try_ends_at_ = kNever;
  Time receiver_ready_at_ = kNever;
  Duration gap_{};  // Between inquiries.
  uint32_t try_ = 0;
  uint8_t retries_ = 0;
  uint8_t rnr_retries_ = 0;
  bool running_ = false;
  bool silent_ = false;
};

}  // namespace urxe::transport
