#include "emulator/transport/retry_timer.h"

#include <algorithm>

namespace urxe::transport {
namespace {

constexpr uint8_t kEndlessRnrRetry = 7;

// In units of 10 microseconds the codes 1 to 31 stand for 1, 2, 3, 4, 6, 8, 12, 16, ... 49152,
// and 0 for 65536.
Duration RnrDelay(uint8_t code) {
  const int step = code == 0 ? 32 : code;
  const int units = step == 1 ? 1 : (2 + step % 2) << (step / 2 - 1);
  return units * std::chrono::microseconds(10);
}

}  // namespace

Time RetryTimer::Deadline() const {
  return std::min({probe_at_, try_ends_at_, receiver_ready_at_});
}

Duration RetryTimer::Timeout() const {
  return Duration(int64_t{4096} << std::max(attributes_.timeout, kLowestTimeout));
}

Time RetryTimer::EndOfTry(Time now) const {
  return attributes_.timeout == 0 ? kNever : now + Timeout();
}

void RetryTimer::Start(Time now) {
  probes_ = 0;
  retries_ = 0;
  probe_gap_ = round_trip_.Silence(now);
  probe_at_ = now + probe_gap_;
  try_ends_at_ = EndOfTry(now);
  receiver_ready_at_ = kNever;
}

void RetryTimer::Stop() { probe_at_ = try_ends_at_ = receiver_ready_at_ = kNever; }

bool RetryTimer::WaitForReceiver(Time now, uint8_t rnr_timer) {
  Stop();
  if (attributes_.rnr_retry != kEndlessRnrRetry && rnr_retries_++ >= attributes_.rnr_retry) {
    return false;
  }
  receiver_ready_at_ = now + RnrDelay(rnr_timer);
  return true;
}

RetryTimer::Due RetryTimer::Advance(Time now) {
  if (now < Deadline()) return Due::kNothing;
  if (WaitingForReceiver()) {
    Start(now);
    return Due::kResumption;
  }
  if (now >= try_ends_at_) {
    if (retries_++ >= attributes_.retry_count) return Due::kGivingUp;
    try_ends_at_ = EndOfTry(now);
  }
  ++probes_;
  probe_gap_ = std::min(2 * probe_gap_, RoundTrip::kLongestSilence);
  probe_at_ = now + probe_gap_;
  return Due::kProbe;
}

}  // namespace urxe::transport
