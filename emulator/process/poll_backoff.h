#pragma once

namespace urxe::process {

// Decides whether a polling thread keeps its CPU or yields. A yield delays a packet that is on its
// way. But if packets come just after the first yields, their sender runs on the same CPU, and
// needs it.
class PollBackoff {
 public:
  static constexpr unsigned kPolls = 64;

  // `found` is whether the last poll had packets.
  bool KeepsCpu(bool found) {
    if (!found) {
      if (idle_ < kPolls + kFirstYields) ++idle_;
      return idle_ < limit_;
    }
    if (idle_ > 0) limit_ = idle_ >= limit_ && idle_ < limit_ + kFirstYields ? 1 : kPolls;
    idle_ = 0;
    return true;
  }

 private:
  static constexpr unsigned kFirstYields = 2;  // The scheduler may ignore one.

  unsigned idle_ = 0;
  unsigned limit_ = kPolls;
};

}  // namespace urxe::process
