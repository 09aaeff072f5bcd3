#ifndef URXE_EMULATOR_LINK_INTERFACE_H_
#define URXE_EMULATOR_LINK_INTERFACE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "emulator/os/result.h"
#include "emulator/wire/address.h"

namespace urxe::link {

// A network interface as it is now.
struct Interface {
  std::string name;  // Its own, if it was asked for by another.
  int index;
  uint32_t mtu;
  bool up;
  bool loopback;
  // The likeliest to reach a peer first: IPv4, then IPv6, then link-local.
  std::vector<wire::Address> addresses;
};

Result<Interface> FindInterface(const std::string& name);

}  // namespace urxe::link

#endif  // URXE_EMULATOR_LINK_INTERFACE_H_
