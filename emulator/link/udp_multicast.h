#ifndef URXE_EMULATOR_LINK_UDP_MULTICAST_H_
#define URXE_EMULATOR_LINK_UDP_MULTICAST_H_

#include <cstdint>

#include "emulator/os/fd.h"
#include "emulator/os/result.h"
#include "emulator/wire/address.h"

namespace urxe::link {

// A socket that receives what is sent to the group on the fabric's port. It is bound to the
// group's address, which keeps it out of the fabric's numbered sockets.
Result<Fd> JoinMulticast(const wire::Address& group, int interface, uint16_t port);

}  // namespace urxe::link

#endif  // URXE_EMULATOR_LINK_UDP_MULTICAST_H_
