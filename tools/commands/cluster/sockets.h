#pragma once

#include <string>

#include "emulator/os/result.h"

namespace urxe::cluster {

// Writes `cpu` and `node` of /sys/devices/system into that folder, for a machine whose CPUs and
// memory are shared out among that many sockets. Each CPU is a core.
Result<> WriteSockets(const std::string& system, unsigned sockets);

}  // namespace urxe::cluster
