// What a host sees in its own mount namespace.
#pragma once

#include <filesystem>
#include <span>

#include "tools/lib/launch/devices.h"

namespace urxe::cluster {

// Its own /proc, /sys and /dev/shm, its boot id, and the names of all hosts. The caller is the
// first process of its PID namespace, and the devices' files have been written.
Result<> MountHost(const run::RunDirectory& directory, const run::HostState& host,
                   std::span<const launch::Machine> machines,
                   std::span<const std::filesystem::path> needed);

// After a system call of the set-up has failed. It adds the remedy if that was forbidden.
tl::unexpected<Refusal> Forbidden(std::string_view action);
tl::unexpected<Refusal> Forbidden(Refusal refusal);

}  // namespace urxe::cluster
