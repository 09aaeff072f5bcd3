#ifndef URXE_EMULATOR_TRANSPORT_ROUND_TRIP_H_
#define URXE_EMULATOR_TRANSPORT_ROUND_TRIP_H_

#include <algorithm>

#include "emulator/transport/host.h"

namespace urxe::transport {

// How long a peer takes to answer, and so when its silence is worth a probe.
class RoundTrip {
 public:
  static constexpr Duration kLongestSilence = std::chrono::milliseconds(128);

  void OnAnswer(Duration taken) { estimate_ = (estimate_ + taken) / 2; }
  // It may be the answer to the probe, so it can teach only slowly that the way is longer.
  void OnAnswerAfterProbe(Duration taken) {
    estimate_ = std::min({taken, estimate_ * 5 / 4, kLongestSilence});
  }
  // A packet has been seen to be missing.
  void OnGap(Time now) { lossy_until_ = now + kLossyPeriod; }

  Duration Silence(Time now) const {
    return std::clamp(2 * estimate_, now < lossy_until_ ? kWhileLossy : kUsually, kLongestSilence);
  }

 private:
  // On a network that loses nothing, a silent peer is most likely waiting for a processor.
  static constexpr Duration kUsually = std::chrono::milliseconds(4);
  static constexpr Duration kWhileLossy = std::chrono::microseconds(100);
  static constexpr Duration kLossyPeriod = std::chrono::milliseconds(100);

  Duration estimate_ = kUsually / 2;
  Time lossy_until_;
};

}  // namespace urxe::transport

#endif  // URXE_EMULATOR_TRANSPORT_ROUND_TRIP_H_
