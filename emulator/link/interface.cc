#include "emulator/link/interface.h"

#include <net/if.h>

#include <algorithm>
#include <cerrno>

#include <linux/if.h>
#include <netlink/msg.h>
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

void TakeState(rtnl_link* link, Interface& interface) {
  const unsigned flags = rtnl_link_get_flags(link);
  interface.mtu = rtnl_link_get_mtu(link);
  interface.up = (flags & IFF_UP) != 0;
  // IFF_RUNNING can lag a second behind, and some sandboxes know only it.
  interface.carrier = (flags & IFF_LOWER_UP) != 0 || (flags & IFF_RUNNING) != 0;
  interface.loopback = (flags & IFF_LOOPBACK) != 0;
}

Result<Interface> Describe(int index) {
  auto socket = OpenRouteNetlink();
  if (!socket) return Pass(socket);
  rtnl_link* found = nullptr;
  if (const int error = rtnl_link_get_kernel(socket->get(), index, nullptr, &found)) {
    if (error == -NLE_NODEV) return Refuse(ENODEV, "the network interface is gone");
    return NetlinkFailed(error);
  }
  const Owned<rtnl_link> link(found, rtnl_link_put);

  nl_cache* cache = nullptr;
  if (const int error = rtnl_addr_alloc_cache(socket->get(), &cache)) return NetlinkFailed(error);
  const Owned<nl_cache> addresses(cache, nl_cache_free);

  Interface interface {
    .name = rtnl_link_get_name(link.get()), .index = index,
    .addresses = AddressesOf(index, addresses.get())
  };
  TakeState(link.get(), interface);
  return interface;
}

struct Watch {
  Interface interface;
  const std::function<void(const Interface&)>& report;
};

void OnNews(nl_object* object, void* context) {
  auto& [interface, report] = *static_cast<Watch*>(context);
  const int type = nl_object_get_msgtype(object);
  if (type == RTM_NEWLINK || type == RTM_DELLINK) {
    auto* link = reinterpret_cast<rtnl_link*>(object);
    // A bridge reports its ports in a family of its own.
    if (rtnl_link_get_ifindex(link) != interface.index || rtnl_link_get_family(link) == AF_BRIDGE)
      return;
    TakeState(link, interface);
    if (type == RTM_DELLINK) interface = {.index = interface.index, .mtu = interface.mtu};
  } else if (type == RTM_NEWADDR || type == RTM_DELADDR) {
    auto* address = reinterpret_cast<rtnl_addr*>(object);
    const std::optional<wire::Address> local = AddressIn(rtnl_addr_get_local(address));
    if (rtnl_addr_get_ifindex(address) != interface.index || !local) return;
    if (type == RTM_DELADDR) {
      std::erase(interface.addresses, *local);
    } else if (std::ranges::count(interface.addresses, *local) == 0) {
      interface.addresses.push_back(*local);
    }
  }
  report(interface);
}

int OnMessage(nl_msg* message, void* watch) {
  nl_msg_parse(message, OnNews, watch);
  return NL_OK;
}

}  // namespace

Result<Interface> FindInterface(const std::string& name) {
  const int index = static_cast<int>(if_nametoindex(name.c_str()));
  if (index == 0) return Refuse(ENODEV, "there is no network interface {:?}", name);
  return Describe(index);
}

Result<> WatchInterface(int index, const std::function<void(const Interface&)>& report) {
  while (true) {
    auto socket = OpenRouteNetlink();
    if (!socket) return Pass(socket);
    nl_socket_disable_seq_check(socket->get());
    int error = nl_socket_add_memberships(socket->get(), RTNLGRP_LINK, RTNLGRP_IPV4_IFADDR,
                                          RTNLGRP_IPV6_IFADDR, 0);
    if (error != 0) return NetlinkFailed(error);
    auto now = Describe(index);
    if (!now && now.error().error != ENODEV) return Pass(now);
    Watch watch{now.value_or(Interface{.index = index}), report};
    report(watch.interface);
    nl_socket_modify_cb(socket->get(), NL_CB_VALID, NL_CB_CUSTOM, OnMessage, &watch);
    while (error >= 0) error = nl_recvmsgs_default(socket->get());
    // After an overflow, notifications are missing: start afresh.
    if (error != -NLE_NOMEM) return NetlinkFailed(error);
  }
}

}  // namespace urxe::link
