// The PCI tree that a host's devices and GPUs sit in.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/lib/launch/devices.h"

namespace urxe::launch {

// The CPUs that this process may use, dealt out to that many sockets.
std::vector<std::vector<int>> CpusBySocket(unsigned sockets);
// As in "0,1,5" and "00000023".
std::string CpuList(std::span<const int> cpus);
std::string CpuMask(std::span<const int> cpus);

// Also gives each device its path. Outside a cluster, the real machine's functions stay listed.
Result<> WritePci(const run::RunDirectory& directory, run::HostState& host, const Machine& machine,
                  bool cluster);

}  // namespace urxe::launch
