#include "emulator/link/interface.h"

#include <net/if.h>

#include <algorithm>
#include <cerrno>

#include <netlink/route/addr.h>
#include <netlink/route/link.h>

#include "emulator/link/netlink.h"

namespace urxe::link {
namespace {

std::vector<wire::Address> AddressesOf(int index, nl_cache* all) {
  std::vector<wire::Address> addresses;
  for (nl_object* entry = nl_cache_get_first(all); entry != nullptr;
       entry = nl_cache_get_next(entry)) {
    auto* address = reinterpret_cast<rtnl_addr*>(entry);
    const std::optional<wire::Address> local = AddressIn(rtnl_addr_get_local(address));
    if (rtnl_addr_get_ifindex(address) == index && local) addresses.push_back(*local);
  }
  std::ranges::stable_sort(addresses, {}, [](const wire::Address& address) {
    return std::pair(!address.IsV4(), address.IsLinkLocal());
  });
  return addresses;
}

}  // namespace

Result<Interface> FindInterface(const std::string& name) {
  auto socket = OpenRouteNetlink();
  if (!socket) return Pass(socket);

  const int index = static_cast<int>(if_nametoindex(name.c_str()));
  if (index == 0) return Refuse(ENODEV, "there is no network interface {:?}", name);
  rtnl_link* found = nullptr;
  if (const int error = rtnl_link_get_kernel(socket->get(), index, nullptr, &found))
    return NetlinkFailed(error);
  const Owned<rtnl_link> link(found, rtnl_link_put);

  nl_cache* cache = nullptr;
  if (const int error = rtnl_addr_alloc_cache(socket->get(), &cache)) return NetlinkFailed(error);
  const Owned<nl_cache> addresses(cache, nl_cache_free);

  const unsigned flags = rtnl_link_get_flags(link.get());
  return Interface{.name = rtnl_link_get_name(link.get()),
                   .index = index,
                   .mtu = rtnl_link_get_mtu(link.get()),
                   .up = (flags & IFF_UP) != 0,
                   .loopback = (flags & IFF_LOOPBACK) != 0,
                   .addresses = AddressesOf(index, addresses.get())};
}

}  // namespace urxe::link
