// The cluster's network. The Nth ports of all hosts are on one subnet, whose bridge is in the
// network namespace of `urxe cluster` itself.
#pragma once

#include <span>
#include <string>

#include "emulator/link/netlink.h"
#include "tools/lib/launch/devices.h"

namespace urxe::cluster {

// Both count from 0.
std::string AddressOf(size_t host, size_t subnet);
size_t PortsOf(const launch::Machine& machine);
// Gives each port the name of its interface.
void NameInterfaces(launch::Machine& machine);

Result<> MakeBridges(size_t subnets);

// Makes the interfaces of this process's new network namespace. `bridges` was opened in theirs.
Result<> PlugIn(nl_sock* bridges, std::span<const launch::Machine> machines, size_t host);

// Its peers then hear nothing more from this host, by any protocol.
void PullCables(const launch::Machine& machine);

}  // namespace urxe::cluster
