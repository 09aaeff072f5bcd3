#include "emulator/link/interface.h"

#include <net/if.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include <netlink/netlink.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>

namespace urxe::link {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

tl::unexpected<Refusal> NetlinkFailed(int error) {
  return Refuse(EIO, "cannot ask the kernel about its interfaces: {}", nl_geterror(error));
}

std::vector<wire::Address> AddressesOf(int index, nl_cache* all) {
  std::vector<wire::Address> addresses;
  for (nl_object* entry = nl_cache_get_first(all); entry != nullptr;
       entry = nl_cache_get_next(entry)) {
    auto* address = reinterpret_cast<rtnl_addr*>(entry);
    const nl_addr* local = rtnl_addr_get_local(address);
    if (rtnl_addr_get_ifindex(address) != index || local == nullptr) continue;
    const void* bytes = nl_addr_get_binary_addr(local);
    if (nl_addr_get_family(local) == AF_INET) addresses.push_back(wire::Address::FromV4(bytes));
    if (nl_addr_get_family(local) == AF_INET6) addresses.push_back(wire::Address::FromV6(bytes));
  }
  std::ranges::stable_sort(addresses, {}, [](const wire::Address& address) {
    return std::pair(!address.IsV4(), address.IsLinkLocal());
  });
  return addresses;
}

}  // namespace

Result<Interface> FindInterface(const std::string& name) {
  const Owned<nl_sock> socket(nl_socket_alloc(), nl_socket_free);
  if (!socket) return NetlinkFailed(NLE_NOMEM);
  if (const int error = nl_connect(socket.get(), NETLINK_ROUTE)) return NetlinkFailed(error);

  const int index = static_cast<int>(if_nametoindex(name.c_str()));
  if (index == 0) return Refuse(ENODEV, "there is no network interface {:?}", name);
  rtnl_link* found = nullptr;
  if (const int error = rtnl_link_get_kernel(socket.get(), index, nullptr, &found))
    return NetlinkFailed(error);
  const Owned<rtnl_link> link(found, rtnl_link_put);

  nl_cache* cache = nullptr;
  if (const int error = rtnl_addr_alloc_cache(socket.get(), &cache)) return NetlinkFailed(error);
  const Owned<nl_cache> addresses(cache, nl_cache_free);

  const unsigned flags = rtnl_link_get_flags(link.get());
  return Interface{.name = rtnl_link_get_name(link.get()),
                   .mtu = rtnl_link_get_mtu(link.get()),
                   .up = (flags & IFF_UP) != 0,
                   .loopback = (flags & IFF_LOOPBACK) != 0,
                   .addresses = AddressesOf(index, addresses.get())};
}

}  // namespace urxe::link
