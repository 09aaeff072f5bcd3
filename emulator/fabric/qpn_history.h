#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "emulator/link/udp_socket.h"

namespace urxe::fabric {

// When each QPN of a range was last in use, since packets for it may still be in flight. The broker
// keeps it from one borrower of the range to the next.
class QpnHistory {
 public:
  // The QPs that the last borrower left behind have ended with it.
  void TakeOver() { std::ranges::replace(ended_at_, kInUse, uint32_t{++clock_}); }

  void Begin(wire::Qpn qpn) { ended_at_[IndexOf(qpn)] = kInUse; }
  void End(wire::Qpn qpn) { ended_at_[IndexOf(qpn)] = ++clock_; }
  bool IsInUse(wire::Qpn qpn) const { return ended_at_[IndexOf(qpn)] == kInUse; }
  // How many QPs of the range have ended since.
  uint32_t AgeOf(wire::Qpn qpn) const {
    const uint32_t end = ended_at_[IndexOf(qpn)];
    return end == 0 ? UINT32_MAX : clock_ - end;
  }

 private:
  static constexpr uint32_t kInUse = UINT32_MAX;
  static size_t IndexOf(wire::Qpn qpn) { return Value(qpn) % link::kQpnsPerRange; }

  uint32_t clock_;
  std::array<uint32_t, link::kQpnsPerRange> ended_at_;
};

}  // namespace urxe::fabric
