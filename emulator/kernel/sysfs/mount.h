// Puts a host's files into /sys and /dev, for programs that make their own system calls.
#pragma once

#include <string_view>

#include "emulator/run/run_state.h"

namespace urxe::kernel {

// The process, which must have one thread, gets a mount namespace of its own. If that is forbidden,
// the process stays as it was.
Result<> MountTree(const run::RunDirectory& directory, run::HostState& host);
// Only tries it, in a child.
Result<> CheckMountable();

// Adds what to do, if the refusal is one of namespaces. `who` needs them.
Refusal WithRemedy(std::string_view who, Refusal refusal);

}  // namespace urxe::kernel
