// The files that say which cases a device is known to fail, and why.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "emulator/os/result.h"
#include "tools/conform/catalogue.h"

namespace urxe::conform {

struct Deviation {
  std::string origin;  // As in "my-nic.toml:7".
  std::vector<std::string> globs;
  std::string reason;
  bool intermittent = false;  // Its cases may also pass.
};

// Each glob must match one of `cases`.
Result<std::vector<Deviation>> LoadDeviations(std::span<const std::string> paths,
                                              std::span<const Case> cases);

// The first that names the case, or null.
const Deviation* DeviationOf(const Case& which, std::span<const Deviation> deviations);

}  // namespace urxe::conform
