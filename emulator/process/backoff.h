#pragma once

#include <algorithm>

namespace urxe::process {

// Skips exponentially more chances to try something while the tries fail.
template <int kMostSkips>
class Backoff {
 public:
  // Uses up a chance.
  bool MayTry() {
    if (skips_ == 0) return true;
    --skips_;
    return false;
  }
  void OnFailure() {
    skips_ = penalty;
    penalty = std::min(2 * penalty + 1, kMostSkips);
  }

  int penalty = 0;  // The skips after the next failure. A success may lower it.

 private:
  int skips_ = 0;
};

}  // namespace urxe::process
