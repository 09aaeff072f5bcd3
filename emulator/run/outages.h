#pragma once

#include <sys/types.h>

#include <algorithm>
#include <array>
#include <atomic>

namespace urxe::run {

// The connections that `urxe ctl` has cut in a run. There is one writer at a time.
class Outages {
 public:
  bool Any() const {
    return unplugged.load(std::memory_order_relaxed) ||
           cut_count_.load(std::memory_order_relaxed) != 0;
  }

  // A process id is the one in the process's own PID namespace.
  bool IsCutOff(pid_t process) const {
    return std::count(cut_.begin(), cut_.begin() + cut_count_, process) != 0;
  }

  // False if there are too many.
  bool CutOff(pid_t process) {
    if (IsCutOff(process)) return true;
    if (cut_count_ == cut_.size()) return false;
    cut_[cut_count_] = process;
    ++cut_count_;
    return true;
  }

  void Heal() { cut_count_ = 0; }

  std::atomic<bool> unplugged;
  std::atomic<bool> port_shows_unplugged;  // Set by the janitor, once the port has followed.

 private:
  std::atomic<uint32_t> cut_count_;
  std::array<std::atomic<pid_t>, 1024> cut_;
};

}  // namespace urxe::run
