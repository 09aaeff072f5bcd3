// The run that this process belongs to, and its emulator.
#pragma once

#include <sys/types.h>

#include <array>

#include "emulator/kernel/emulator_api.h"

namespace urxe::preload {

// Null outside a run.
const char* RunDirectory();
// Whether the run is one of the mlx5 provider. Async-signal-safe.
bool RingsByFaults();
inline constexpr size_t kLongestRunPath = 1024;
using RunPath = std::array<char, kLongestRunPath + 64>;
RunPath InRun(const char* name);

// Null until the process has touched RDMA.
const kernel::Emulator* LoadedEmulator();
// Null if it cannot be loaded.
const kernel::Emulator* LoadEmulator();
uint8_t MarkOf(int fd);
// Null unless the descriptor may be one of the device's files. Async-signal-safe.
const kernel::Emulator* EmulatorFor(int fd);

// Turns minus an errno into what libc returns.
long AsLibcResult(long result);

}  // namespace urxe::preload
