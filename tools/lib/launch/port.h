// A device's port, which mirrors a network interface.
#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "emulator/link/interface.h"
#include "emulator/run/run_state.h"

namespace urxe::launch {

// It must be up, and have an address.
Result<link::Interface> UsableInterface(const std::string& netdev);

// The port must know its number and its device.
void Attach(const link::Interface& interface, run::PortState& port);

// Keeps the host's ports, its files and its events in step with the interfaces and with `urxe ctl`,
// and does not return. It writes only under `files`. `die` is called if the host is to.
[[noreturn]] void FollowHost(const run::RunDirectory& directory, run::HostState& host,
                             std::mutex& files, const std::function<void()>& die = {});

}  // namespace urxe::launch
