#include "emulator/cma/cm_address.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>

#include "emulator/os/fd.h"

namespace urxe::cma {
namespace {

Result<> CheckForm(const CmAddress& address, int error_if_mapped) {
  if (address.mapped)
    return Refuse(error_if_mapped, "rdma_cm takes {} only as AF_INET", address.ip.Text());
  if (address.ip.IsLinkLocal() && address.scope == 0) {
    return Refuse(EINVAL, "link-local {} needs its interface, as in fe80::1%eth0",
                  address.ip.Text());
  }
  return {};
}

Result<link::Hop> HopTo(const CmAddress& address, int interface = 0) {
  return link::FindHop(address.ip,
                       address.ip.IsLinkLocal() ? static_cast<int>(address.scope) : interface);
}

bool IsOfPort(const CmAddress& address, const run::PortState& port) {
  return port.GidIndex(address.ip) &&
         (!address.ip.IsLinkLocal() || static_cast<int>(address.scope) == port.netdev_index);
}

tl::unexpected<Refusal> NotThisInterface(int error, std::string_view relation,
                                         const wire::Address& ip, const run::PortState& port) {
  return Refuse(error, "{} {} the device's interface, {}; name the right one with --netdev",
                ip.Text(), relation, port.netdev.data());
}

}  // namespace

tl::unexpected<Refusal> NoInfiniBandAddresses() {
  return Refuse(EOPNOTSUPP, "the device has IP addresses only, and none of AF_IB");
}

run::PortState* PortWith(const wire::Address& ip, run::HostState& host) {
  for (run::DeviceState& device : host.Devices()) {
    for (run::PortState& port : device.Ports()) {
      if (device.ServesCm() && port.GidIndex(ip)) return &port;
    }
  }
  // Another device stands in on loopback for one that has no CM, but not for one that is gone.
  run::PortState* owner = host.PortAt(ip);
  return owner != nullptr && (!ip.IsLoopback() || host.devices[owner->node].removed) ? owner
                                                                                     : nullptr;
}

run::PortState* PortTowards(const CmAddress& destination, run::HostState& host) {
  if (run::PortState* own = PortWith(destination.ip, host)) return own;
  if (destination.ip.IsLoopback() || host.netdev.data() != run::HostState::kEveryInterface)
    return nullptr;
  const auto hop = HopTo(destination);
  return hop ? PortWith(hop->source, host) : nullptr;
}

Result<> CheckLocal(const CmAddress& address, const run::PortState& port) {
  if (auto formed = CheckForm(address, EADDRNOTAVAIL); !formed) return formed;
  if (address.ip.IsUnspecified() || address.ip.IsLoopback() || IsOfPort(address, port)) return {};
  const auto hop = HopTo(address);
  // Linux takes the interface from the scope, and then finds no GID.
  const bool on_host = address.ip.IsLinkLocal() || (hop && hop->local);
  return NotThisInterface(on_host ? ENODEV : EADDRNOTAVAIL, "is no address of", address.ip, port);
}

Result<CmRoute> FindRoute(const CmAddress& destination, run::RunState& run,
                          const run::PortState& port, bool has_device) {
  if (auto formed = CheckForm(destination, ENETUNREACH); !formed) return Pass(formed);
  const wire::Address& ip = destination.ip;
  if (ip.IsLoopback() && !ip.IsV4()) return CmRoute{ip};
  if (ip.IsLoopback()) return CmRoute{port.loopback ? port.Address() : wire::Address::LoopbackV4()};
  if (IsOfPort(destination, port)) return CmRoute{ip};
  // Each of a cluster's NICs reaches all others.
  if (run.cluster && run.Find(ip)) return CmRoute{port.Address()};
  if (ip.IsMulticast()) {
    // A group is on the device's interface, wherever the host would route it.
    for (const wire::Address& gid : port.gids) {
      if (!gid.IsUnspecified() && gid.IsV4() == ip.IsV4()) return CmRoute{gid};
    }
    return NotThisInterface(ENODEV, "is of no IP version of", ip, port);
  }
  auto hop = HopTo(destination, has_device && !port.loopback ? port.netdev_index : 0);
  if (!hop) return NotThisInterface(hop.error().error, "has no route from", ip, port);
  if (hop->local || hop->interface != port.netdev_index || !port.GidIndex(hop->source)) {
    return NotThisInterface(ENODEV, "is not reached through", ip, port);
  }
  return CmRoute{hop->source, *hop};
}

bool IsFamilyOnlyByDefault(const wire::Address& ip) {
  if (ip.IsV4()) return true;
  // A new socket shows net.ipv6.bindv6only.
  const Fd probe(socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  int only = 0;
  socklen_t size = sizeof(only);
  return probe && getsockopt(*probe, IPPROTO_IPV6, IPV6_V6ONLY, &only, &size) == 0 && only != 0;
}

wire::Address GidFor(const wire::Address& ip, const run::PortState& port) {
  return ip.IsLoopback() && !port.GidIndex(ip) ? port.gids.front() : ip;
}

}  // namespace urxe::cma
