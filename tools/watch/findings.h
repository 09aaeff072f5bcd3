#ifndef URXE_TOOLS_WATCH_FINDINGS_H_
#define URXE_TOOLS_WATCH_FINDINGS_H_

#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "emulator/device/run_state.h"

namespace urxe::watch {

// What the devices of some runs have seen.
struct Findings {
  void Add(const device::RunState& run);

  bool opened_device = false;
  std::vector<Profile> needed;                             // Usage::needed of each device.
  std::array<int64_t, kObjectNames.size()> left_behind{};  // By ObjectKind.
  std::string last_refusal;
  std::chrono::steady_clock::time_point refused_at;
};

}  // namespace urxe::watch

#endif  // URXE_TOOLS_WATCH_FINDINGS_H_
