#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "emulator/run/run_state.h"

namespace urxe::watch {

// What the devices of some runs have seen.
struct Findings {
  void Add(const run::RunState& run);

  bool opened_device = false;
  bool created_objects = false;
  std::vector<Profile> needed;                             // Usage::needed of each device.
  std::array<int64_t, kObjectNames.size()> left_behind{};  // By ObjectKind.
  run::Refusals::Line last_refusal;
  run::Refusals::Line clue;  // The refusal that is likeliest to have started a failure.
};

}  // namespace urxe::watch
