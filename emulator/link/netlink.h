#pragma once

#include <cerrno>
#include <memory>
#include <optional>

#include <netlink/addr.h>
#include <netlink/netlink.h>

#include "emulator/os/result.h"
#include "emulator/wire/address.h"

namespace urxe::link {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

Result<Owned<nl_sock>> OpenRouteNetlink();

// `error` is libnl's.
tl::unexpected<Refusal> NetlinkFailed(int error);

// Empty unless it is an IP address.
std::optional<wire::Address> AddressIn(const nl_addr* address);

}  // namespace urxe::link
