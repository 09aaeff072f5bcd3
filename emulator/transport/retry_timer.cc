#include "emulator/transport/retry_timer.h"

#include <algorithm>

namespace urxe::transport {
namespace {

using namespace std::chrono_literals;

constexpr uint8_t kEndlessRnrRetry = 7;
// After this long without an answer, the requester probes the peer. That costs no retry.
constexpr Duration kSilenceOnFabric = 4ms;
constexpr Duration kSilenceElsewhere = 32ms;
constexpr Duration kShortestGap = 50us;
constexpr Duration kOverdueGap = 128ms;
constexpr Duration kLongestGap = 512ms;

// In units of 10 microseconds the codes 1 to 31 stand for 1, 2, 3, 4, 6, 8, 12, 16, ... 49152,
// and 0 for 65536.
Duration RnrDelay(uint8_t code) {
  const int step = code == 0 ? 32 : code;
  const int units = step == 1 ? 1 : (2 + step % 2) << (step / 2 - 1);
  return units * 10us;
}

}  // namespace

Time RetryTimer::Deadline() const {
  return std::min({inquire_at_, silent_ ? try_ends_at_ : kNever, receiver_ready_at_});
}

Duration RetryTimer::Timeout() const {
  return Duration(int64_t{4096} << std::max<int>(qp_.attributes.timeout, qp_.profile.min_timeout));
}

Duration RetryTimer::FirstGap() const {
  const Duration gap = qp_.attributes.peer_on_fabric ? kSilenceOnFabric : kSilenceElsewhere;
  return qp_.attributes.timeout == 0 ? gap : std::clamp(Timeout() / 2, kShortestGap, gap);
}

void RetryTimer::Start(Time now) {
  retries_ = 0;
  Restart(now);
}

void RetryTimer::Restart(Time now) {
  Stop();
  running_ = true;
  InquireAgain(now);
  if (qp_.attributes.timeout != 0) try_ends_at_ = now + Timeout();
}

bool RetryTimer::Retry(Time now) {
  if (retries_ >= qp_.attributes.retry_count) {
    inquire_at_ = try_ends_at_ = now;
    return false;
  }
  ++retries_;
  Restart(now);
  return true;
}

void RetryTimer::Stop() {
  inquire_at_ = try_ends_at_ = receiver_ready_at_ = kNever;
  running_ = silent_ = false;
  ++try_;
}

void RetryTimer::ConfirmSilence() {
  silent_ = true;
  inquire_at_ = kNever;
}

void RetryTimer::InquireAgain(Time now) {
  if (inquire_at_ != kNever) return;
  gap_ = FirstGap();
  inquire_at_ = now + gap_;
}

bool RetryTimer::IsOverdue() const { return gap_ >= kOverdueGap; }

bool RetryTimer::WaitForReceiver(Time now, uint8_t rnr_timer) {
  Stop();
  const uint8_t allowed = qp_.attributes.rnr_retry;
  if (allowed != kEndlessRnrRetry && rnr_retries_++ >= allowed) return false;
  running_ = true;
  receiver_ready_at_ = now + RnrDelay(rnr_timer);
  return true;
}

RetryTimer::Due RetryTimer::Advance(Time now) {
  if (now < Deadline()) return Due::kNothing;
  if (WaitingForReceiver()) {
    Start(now);
    return Due::kResumption;
  }
  if (silent_ && now >= try_ends_at_) return Retry(now) ? Due::kRetry : Due::kGivingUp;
  gap_ = std::min(2 * gap_, kLongestGap);
  inquire_at_ = now + gap_;
  return Due::kInquiry;
}

}  // namespace urxe::transport
