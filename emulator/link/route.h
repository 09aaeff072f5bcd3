#ifndef URXE_EMULATOR_LINK_ROUTE_H_
#define URXE_EMULATOR_LINK_ROUTE_H_

#include "emulator/os/result.h"
#include "emulator/wire/address.h"

namespace urxe::link {

// What the kernel would do with a packet.
struct Hop {
  bool local;  // The destination is this host's own.
  int interface;
  wire::Address source;
};

// The errno is the kernel's, such as ENETUNREACH. `interface` is 0 unless the address needs one.
Result<Hop> FindHop(const wire::Address& destination, int interface);

}  // namespace urxe::link

#endif  // URXE_EMULATOR_LINK_ROUTE_H_
