#pragma once

#include "emulator/process/backoff.h"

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
      if (passes_ > 0) backoff_.penalty /= 2;
      if (!backoff_.MayTry()) return false;
      passes_ = kPasses;
    } else if (passes_ > 0 && --passes_ == 0) {
      backoff_.OnFailure();
    }
    return passes_ > 0;
  }

 private:
  int passes_ = 0;
  Backoff<kMostSkips> backoff_;
};

}  // namespace urxe::process
