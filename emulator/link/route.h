#pragma once

#include "emulator/os/result.h"
#include "emulator/wire/address.h"

namespace urxe::link {

// What the kernel would do with a packet.
struct Hop {
  bool local;  // The destination is this host's own.
  int interface;
  wire::Address source;
  wire::Address neighbour;  // The gateway, or else the destination.
};

// The errno is the kernel's, such as ENETUNREACH. `interface` is 0 to leave the choice to it.
Result<Hop> FindHop(const wire::Address& destination, int interface);

// Has the kernel look for the neighbour's link address, by ARP or NDP, unless it is doing so. True
// once it has that, or if the link needs none. It does not wait for the neighbour.
bool ResolveNeighbour(const Hop& hop);

}  // namespace urxe::link
