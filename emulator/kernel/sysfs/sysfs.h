// A run's /sys/class/infiniband* and /dev/infiniband, as ordinary files in its directory.
#ifndef URXE_EMULATOR_KERNEL_SYSFS_SYSFS_H_
#define URXE_EMULATOR_KERNEL_SYSFS_SYSFS_H_

#include "emulator/run/run_state.h"

namespace urxe::syscalls {

Result<> WriteSysfs(const device::RunDirectory& directory, const device::RunState& run);

// Rewrites the files that have changed since the port was as `before`.
Result<> RenderPort(const device::RunDirectory& directory, const device::RunState& run,
                    const device::PortState& before);

// Rewrites the file at `path` if it is a counter, and out of date.
Result<> RenderCounter(const device::RunDirectory& directory, const device::RunState& run,
                       const char* path);

}  // namespace urxe::syscalls

#endif  // URXE_EMULATOR_KERNEL_SYSFS_SYSFS_H_
