// A run's /sys/class/infiniband* and /dev/infiniband, as ordinary files in its directory.
#pragma once

#include "emulator/run/run_state.h"

namespace urxe::kernel {

Result<> WriteSysfs(const run::RunDirectory& directory, const run::RunState& run);

// Rewrites the files that have changed since the port was as `before`.
Result<> RenderPort(const run::RunDirectory& directory, const run::RunState& run,
                    const run::PortState& before);

// Rewrites the file at `path` if it is a counter, and out of date.
Result<> RenderCounter(const run::RunDirectory& directory, const run::RunState& run,
                       const char* path);

}  // namespace urxe::kernel
