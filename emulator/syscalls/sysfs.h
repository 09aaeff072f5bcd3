// A run's /sys/class/infiniband* and /dev/infiniband, as ordinary files in its directory.
#ifndef URXE_EMULATOR_SYSCALLS_SYSFS_H_
#define URXE_EMULATOR_SYSCALLS_SYSFS_H_

#include "emulator/device/run_state.h"

namespace urxe::syscalls {

// Also gives each device its node.
Result<> WriteSysfs(const device::RunDirectory& directory, device::RunState& run);

// Rewrites the counters whose files are out of date.
Result<> RenderCounters(const device::RunDirectory& directory, const device::RunState& run);

}  // namespace urxe::syscalls

#endif  // URXE_EMULATOR_SYSCALLS_SYSFS_H_
