#pragma once

#include <cstdint>
#include <filesystem>

#include "emulator/os/result.h"
#include "tools/commands/crashtest/options.h"

namespace urxe::crashtest {

// Builds images from the journal in `scratch`, has them checked, and tells the user. Returns the
// exit status. It takes over this process's children, and may throw.
Result<int> Examine(const Options& options, const std::filesystem::path& scratch, uint64_t seed);

// Says why there is none, and returns the exit status for that.
int NoVerdict(const std::string& cause);

}  // namespace urxe::crashtest
