#include "emulator/link/netlink.h"

namespace urxe::link {

Result<Owned<nl_sock>> OpenRouteNetlink() {
  Owned<nl_sock> socket(nl_socket_alloc(), nl_socket_free);
  if (!socket) return NetlinkFailed(NLE_NOMEM);
  if (const int error = nl_connect(socket.get(), NETLINK_ROUTE)) return NetlinkFailed(error);
  return socket;
}

tl::unexpected<Refusal> NetlinkFailed(int error) {
  return Refuse(EIO, "cannot ask the kernel about its network: {}", nl_geterror(error));
}

std::optional<wire::Address> AddressIn(const nl_addr* address) {
  const int family = address != nullptr ? nl_addr_get_family(address) : AF_UNSPEC;
  if (family == AF_INET) return wire::Address::FromV4(nl_addr_get_binary_addr(address));
  if (family == AF_INET6) return wire::Address::FromV6(nl_addr_get_binary_addr(address));
  return std::nullopt;
}

}  // namespace urxe::link
