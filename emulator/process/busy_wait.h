#pragma once

#include <algorithm>

namespace urxe::process {

// Decides whether the engine's thread spins for more packets instead of sleeping. A wake-up takes
// several round trips. But spinning starves a sender on the same CPU, so it backs off exponentially
// when it finds nothing.
class BusyWait {
 public:
  static constexpr int kPasses = 50;
  static constexpr int kMostSkips = 255;

  // `found` is whether the last pass had packets.
  bool ShouldSpin(bool found) {
    if (found) {
      if (passes_ > 0) penalty_ /= 2;
      if (skips_ > 0) {
        --skips_;
        return false;
      }
      passes_ = kPasses;
    } else if (passes_ > 0 && --passes_ == 0) {
      skips_ = penalty_;
      penalty_ = std::min(2 * penalty_ + 1, kMostSkips);
    }
    return passes_ > 0;
  }

 private:
  int passes_ = 0;
  int skips_ = 0;
  int penalty_ = 0;  // The skips after the next failure.
};

}  // namespace urxe::process
