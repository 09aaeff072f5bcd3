#ifndef URXE_EMULATOR_TRANSPORT_RETRY_TIMER_H_
#define URXE_EMULATOR_TRANSPORT_RETRY_TIMER_H_

#include <chrono>
#include <cstdint>

#include "emulator/transport/endpoint.h"
#include "emulator/transport/round_trip.h"

namespace urxe::transport {

// Decides when a requester that hears nothing sends again, and when it gives up.
class RetryTimer {
 public:
  // A peer that is descheduled is not dead. ConnectX adapters have the same floor, 268 ms.
  static constexpr uint8_t kLowestTimeout = 16;

  // Loss is repaired much sooner, by probes that cost no retry.
  RetryTimer(const Attributes& attributes, const RoundTrip& round_trip)
      : attributes_(attributes), round_trip_(round_trip) {}

  Time Deadline() const;
  unsigned Probes() const { return probes_; }
  // How long one try lasts, unless the QP's timeout is 0, which is endless.
  Duration Timeout() const;

  // Starts afresh, with every retry left.
  void Start(Time now);
  void Stop();

  // Sends nothing until the peer may have a receive. False if rnr_retry is used up.
  bool WaitForReceiver(Time now, uint8_t rnr_timer);
  bool WaitingForReceiver() const { return receiver_ready_at_ != kNever; }
  // The request that found no receive has got through.
  void ForgetRnrRetries() { rnr_retries_ = 0; }

  enum class Due { kNothing, kResumption, kProbe, kGivingUp };
  Due Advance(Time now);

 private:
  Time EndOfTry(Time now) const;

  const Attributes& attributes_;
  const RoundTrip& round_trip_;
  Time probe_at_ = kNever;
  Time try_ends_at_ = kNever;
  Time receiver_ready_at_ = kNever;
  Duration probe_gap_{};
  unsigned probes_ = 0;
  uint8_t retries_ = 0;
  uint8_t rnr_retries_ = 0;
};

}  // namespace urxe::transport

#endif  // URXE_EMULATOR_TRANSPORT_RETRY_TIMER_H_
