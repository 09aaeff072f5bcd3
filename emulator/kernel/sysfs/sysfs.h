// A host's /sys/class/infiniband* and /dev/infiniband, as ordinary files in its directory.
#pragma once

#include "emulator/kernel/sysfs/files.h"
#include "emulator/run/run_state.h"

namespace urxe::kernel {

// Each device's PCI function must be there.
Result<> WriteSysfs(const run::RunDirectory& directory, const run::HostState& host, bool explain);

// For a device that is removed, and comes back.
void RemoveDevice(const run::RunDirectory& directory, const run::DeviceState& device);
Result<> WriteDevice(const run::RunDirectory& directory, const run::DeviceState& device);

// Those of a port's files that can change, besides its counters.
Files PortFiles(const run::PortState& port, const Profile& profile);
// Rewrites those that differ from `shown`, and brings that up to date.
Result<> RenderPort(const run::RunDirectory& directory, const run::DeviceState& device,
                    const run::PortState& port, Files& shown);

// Rewrites the file at `path` if it is a counter, and out of date.
Result<> RenderCounter(const run::RunDirectory& directory, const run::HostState& host,
                       const char* path);
void RenderCounters(const run::RunDirectory& directory, const run::DeviceState& device);

}  // namespace urxe::kernel
