// The port of a run's devices, which mirrors a network interface.
#pragma once

#include <mutex>
#include <string>

#include "emulator/run/run_state.h"

namespace urxe::launch {

// Leaves the UDP port at 0.
Result<run::PortState> DescribePort(const std::string& netdev);

// Keeps the port, its files and its events in step with the interface and with `urxe ctl`, and
// does not return. It writes only under `files`.
void FollowInterface(const run::RunDirectory& directory, run::RunState& run, std::mutex& files);

}  // namespace urxe::launch
