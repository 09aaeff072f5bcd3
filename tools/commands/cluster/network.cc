#include "tools/commands/cluster/network.h"

#include <net/if.h>

#include <chrono>
#include <fstream>
#include <thread>

#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <netlink/route/link/bridge.h>
#include <netlink/route/link/veth.h>
#include <netlink/route/neighbour.h>

namespace urxe::cluster {
namespace {

using link::Owned;

// Room for a path MTU of 4096.
constexpr unsigned kMtu = 9000;

Result<> Checked(int error, std::string_view action) {
  if (error >= 0) return {};
  return Refuse(EIO, "cannot {}: {}; the kernel needs the modules veth and bridge", action,
                nl_geterror(error));
}

std::string BridgeOf(size_t subnet) { return fmt::format("subnet{}", subnet + 1); }

Owned<nl_addr> Parsed(const std::string& text, int family) {
  nl_addr* address = nullptr;
  nl_addr_parse(text.c_str(), family, &address);
  return {address, nl_addr_put};
}

Owned<nl_addr> MacOf(size_t host, size_t subnet) {
  return Parsed(fmt::format("02:00:0a:00:{:02x}:{:02x}", subnet + 1, host + 1), AF_LLC);
}

Result<Owned<rtnl_link>> FindLink(nl_sock* socket, const std::string& name) {
  rtnl_link* found = nullptr;
  return Checked(rtnl_link_get_kernel(socket, 0, name.c_str(), &found), "find " + name).map([&] {
    return Owned<rtnl_link>(found, rtnl_link_put);
  });
}

template <typename Change>
Result<> ChangeLink(nl_sock* socket, const std::string& name, Change change) {
  return FindLink(socket, name).and_then([&](const Owned<rtnl_link>& found) {
    const Owned<rtnl_link> changes(rtnl_link_alloc(), rtnl_link_put);
    change(changes.get());
    return Checked(rtnl_link_change(socket, found.get(), changes.get(), 0), "set up " + name);
  });
}

Result<> BringUp(nl_sock* socket, const std::string& name) {
  return ChangeLink(socket, name, [](rtnl_link* changes) { rtnl_link_set_flags(changes, IFF_UP); });
}

// Until the kernel has noticed the carrier, it drops what is sent.
Result<> AwaitCarrier(nl_sock* socket, const std::string& name) {
  for (int attempt = 0; attempt < 20'000; ++attempt) {
    auto found = FindLink(socket, name);
    if (!found) return Pass(found);
    if ((rtnl_link_get_flags(found->get()) & IFF_RUNNING) != 0) return {};
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  return Refuse(ETIMEDOUT, "{} gets no carrier", name);
}

// Either may be missing, and then is as we want it.
void ConfigureNamespace() {
  // A port's GIDs would change when its link-local address has been checked.
  std::ofstream("/proc/sys/net/ipv6/conf/default/disable_ipv6") << 1;
  // A packet to another subnet leaves by that subnet's interface, whatever its source.
  std::ofstream("/proc/sys/net/ipv4/conf/all/rp_filter") << 0;
  std::ofstream("/proc/sys/net/ipv4/conf/default/rp_filter") << 0;
}

Result<> MakeCable(nl_sock* bridges, const std::string& far_end, const std::string& name,
                   size_t host, size_t subnet) {
  const Owned<rtnl_link> far(rtnl_link_veth_alloc(), rtnl_link_put);
  const Owned<rtnl_link> near(rtnl_link_veth_get_peer(far.get()), rtnl_link_put);
  rtnl_link_set_name(far.get(), far_end.c_str());
  rtnl_link_set_flags(far.get(), IFF_UP);
  rtnl_link_set_name(near.get(), name.c_str());
  rtnl_link_set_ns_pid(near.get(), getpid());
  rtnl_link_set_addr(near.get(), MacOf(host, subnet).get());
  for (rtnl_link* end : {far.get(), near.get()}) rtnl_link_set_mtu(end, kMtu);
  return Checked(rtnl_link_add(bridges, far.get(), NLM_F_CREATE | NLM_F_EXCL), "make " + name);
}

// The kernel's cache of neighbours has about a thousand entries for all namespaces together, but
// does not count permanent ones.
Result<> Address(nl_sock* socket, const std::string& name,
                 std::span<const launch::Machine> machines, size_t host, size_t subnet) {
  const int index = static_cast<int>(if_nametoindex(name.c_str()));
  const Owned<rtnl_addr> address(rtnl_addr_alloc(), rtnl_addr_put);
  rtnl_addr_set_ifindex(address.get(), index);
  rtnl_addr_set_local(address.get(), Parsed(AddressOf(host, subnet) + "/24", AF_INET).get());
  int error = rtnl_addr_add(socket, address.get(), 0);
  for (size_t other = 0; error >= 0 && other < machines.size(); ++other) {
    if (other == host || subnet >= PortsOf(machines[other])) continue;
    const Owned<rtnl_neigh> neighbour(rtnl_neigh_alloc(), rtnl_neigh_put);
    rtnl_neigh_set_ifindex(neighbour.get(), index);
    rtnl_neigh_set_dst(neighbour.get(), Parsed(AddressOf(other, subnet), AF_INET).get());
    rtnl_neigh_set_lladdr(neighbour.get(), MacOf(other, subnet).get());
    rtnl_neigh_set_state(neighbour.get(), NUD_PERMANENT);
    error = rtnl_neigh_add(socket, neighbour.get(), NLM_F_CREATE | NLM_F_REPLACE);
  }
  return Checked(error, "give " + name + " its address");
}

std::vector<std::string> InterfacesOf(const launch::Machine& machine) {
  std::vector<std::string> names;
  for (const launch::DeviceChoice& device : machine.devices)
    names.insert(names.end(), device.netdevs.begin(), device.netdevs.end());
  return names;
}

}  // namespace

std::string AddressOf(size_t host, size_t subnet) {
  return fmt::format("10.0.{}.{}", subnet + 1, host + 1);
}

size_t PortsOf(const launch::Machine& machine) {
  size_t ports = 0;
  for (const launch::DeviceChoice& device : machine.devices) ports += device.profile.phys_port_cnt;
  return ports;
}

void NameInterfaces(launch::Machine& machine) {
  size_t subnet = 0;
  for (launch::DeviceChoice& device : machine.devices) {
    device.netdevs.resize(device.profile.phys_port_cnt);
    for (std::string& name : device.netdevs)
      name = fmt::format("{}{}", device.profile.IsInfiniBand() ? "ib" : "eth", subnet++);
  }
}

Result<> MakeBridges(size_t subnets) {
  ConfigureNamespace();
  auto socket = link::OpenRouteNetlink();
  if (!socket) return Pass(socket);
  Result<> made;
  for (size_t subnet = 0; made && subnet < subnets; ++subnet) {
    const std::string name = BridgeOf(subnet);
    made =
        Checked(rtnl_link_bridge_add(socket->get(), name.c_str()), "make a bridge").and_then([&] {
          return BringUp(socket->get(), name);
        });
  }
  return made;
}

Result<> PlugIn(nl_sock* bridges, std::span<const launch::Machine> machines, size_t host) {
  ConfigureNamespace();
  auto opened = link::OpenRouteNetlink();
  if (!opened) return Pass(opened);
  nl_sock* own = opened->get();
  Result<> done = BringUp(own, "lo");
  const std::vector<std::string> names = InterfacesOf(machines[host]);
  for (size_t subnet = 0; done && subnet < names.size(); ++subnet) {
    const std::string& name = names[subnet];
    const std::string far_end = fmt::format("host{}.{}", host + 1, subnet + 1);
    done = MakeCable(bridges, far_end, name, host, subnet)
               .and_then([&] { return BringUp(own, name); })
               .and_then([&] { return Address(own, name, machines, host, subnet); })
               .and_then([&] { return AwaitCarrier(own, name); })
               .and_then([&] { return AwaitCarrier(bridges, far_end); })
               .and_then([&] { return FindLink(bridges, BridgeOf(subnet)); })
               .and_then([&](const Owned<rtnl_link>& bridge) {
                 return ChangeLink(bridges, far_end, [&](rtnl_link* changes) {
                   rtnl_link_set_master(changes, rtnl_link_get_ifindex(bridge.get()));
                 });
               });
  }
  return done;
}

void PullCables(const launch::Machine& machine) {
  const auto socket = link::OpenRouteNetlink();
  if (!socket) return;
  for (const std::string& name : InterfacesOf(machine))
    ChangeLink(socket->get(), name,
               [](rtnl_link* changes) { rtnl_link_unset_flags(changes, IFF_UP); });
}

}  // namespace urxe::cluster
