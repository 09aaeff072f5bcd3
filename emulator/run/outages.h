#pragma once

#include <sys/types.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

namespace urxe::run {

inline constexpr size_t kMostHosts = 64;

// The connections that `urxe ctl` has cut in a run. There is one writer at a time.
class Outages {
 public:
  // A process id is the one in the process's own PID namespace.
  bool IsCutOff(uint8_t host, pid_t process) const {
    return std::count(cut_.begin(), cut_.begin() + cut_count_, KeyOf(host, process)) != 0;
  }
  // False if there are too many.
  bool CutOff(uint8_t host, pid_t process) {
    if (IsCutOff(host, process)) return true;
    if (cut_count_ == cut_.size()) return false;
    cut_[cut_count_] = KeyOf(host, process);
    ++cut_count_;
    return true;
  }

  bool AreParted(uint8_t host, uint8_t other) const { return (parted_[host] >> other & 1) != 0; }
  void Part(uint8_t host, uint8_t other) {
    parted_[host] |= uint64_t{1} << other;
    parted_[other] |= uint64_t{1} << host;
  }

  void Heal() {
    cut_count_ = 0;
    for (std::atomic<uint64_t>& others : parted_) others = 0;
  }

  // Set before the first of these, and before a port, a LID, a device or a host is first changed.
  // Until then, no packet needs looking at.
  std::atomic<bool> any;

 private:
  static uint64_t KeyOf(uint64_t host, uint32_t process) { return host << 32 | process; }

  std::atomic<uint32_t> cut_count_;
  std::array<std::atomic<uint64_t>, 1024> cut_;
  std::array<std::atomic<uint64_t>, kMostHosts> parted_;
};

}  // namespace urxe::run
