#pragma once

#include <optional>
#include <string>
#include <vector>

#include "emulator/os/result.h"
#include "tools/conform/isolated.h"

namespace urxe::conform {

// Finds the device, or the first, and fills in test::subject with what it has. Returns its name.
Result<std::string> Survey(const std::optional<std::string>& device, Seconds limit);

// Of the cases that report the capabilities which the survey has found broken.
const std::vector<std::string>& TestsOfFailedProbes();

}  // namespace urxe::conform
