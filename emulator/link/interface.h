#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "emulator/os/result.h"
#include "emulator/wire/address.h"

namespace urxe::link {

// A network interface as it is now.
struct Interface {
  std::string name;  // The primary name, also if it was found by an alias.
  int index;
  uint32_t mtu;
  bool up;
  bool carrier;
  bool loopback;
  // The likeliest to reach a peer first: IPv4, then IPv6, then link-local.
  std::vector<wire::Address> addresses;
};

Result<Interface> FindInterface(const std::string& name);

// Reports the interface as it is, and then after each change, however brief. One that is gone is
// down and has no address. Returns only if the kernel cannot be asked.
Result<> WatchInterface(int index, const std::function<void(const Interface&)>& report);

}  // namespace urxe::link
