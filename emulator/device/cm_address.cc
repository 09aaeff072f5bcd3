#include "emulator/device/cm_address.h"

#include <cerrno>

#include "emulator/link/route.h"

namespace urxe::device {
namespace {

Result<> CheckScope(const CmAddress& address) {
  if (address.ip.IsLinkLocal() && address.scope == 0) {
    return Refuse(EINVAL, "link-local {} needs its interface, as in fe80::1%eth0",
                  address.ip.Text());
  }
  return {};
}

Result<link::Hop> HopTo(const CmAddress& address) {
  return link::FindHop(address.ip, address.ip.IsLinkLocal() ? static_cast<int>(address.scope) : 0);
}

tl::unexpected<Refusal> NotThisInterface(int error, std::string_view relation,
                                         const wire::Address& ip, const PortState& port) {
  return Refuse(error, "{} {} the device's interface, {}; name the right one with --netdev",
                ip.Text(), relation, port.netdev.data());
}

}  // namespace

tl::unexpected<Refusal> NoInfiniBandAddresses() {
  return Refuse(EOPNOTSUPP, "the device has IP addresses only, and none of AF_IB");
}

Result<> CheckLocal(const CmAddress& address, const PortState& port) {
  if (auto scoped = CheckScope(address); !scoped) return scoped;
  if (address.ip.IsUnspecified() || address.ip.IsLoopback() || port.GidIndex(address.ip)) return {};
  const auto hop = HopTo(address);
  return NotThisInterface(hop && hop->local ? ENODEV : EADDRNOTAVAIL, "is no address of",
                          address.ip, port);
}

Result<wire::Address> SourceFor(const CmAddress& destination, const PortState& port) {
  if (auto scoped = CheckScope(destination); !scoped) return Pass(scoped);
  const wire::Address& ip = destination.ip;
  if (ip.IsLoopback()) return ip.IsV4() ? wire::Address::LoopbackV4() : ip;
  if (port.GidIndex(ip)) return ip;
  if (ip.IsMulticast()) {
    // A group is on the device's interface, wherever the host would route it.
    for (const wire::Address& gid : port.gids) {
      if (!gid.IsUnspecified() && gid.IsV4() == ip.IsV4()) return gid;
    }
    return NotThisInterface(ENODEV, "is of no IP version of", ip, port);
  }
  auto hop = HopTo(destination);
  if (!hop) return NotThisInterface(hop.error().error, "has no route from", ip, port);
  if (hop->local || hop->interface != port.netdev_index || !port.GidIndex(hop->source)) {
    return NotThisInterface(ENODEV, "is not reached through", ip, port);
  }
  return hop->source;
}

wire::Address GidFor(const wire::Address& ip, const PortState& port) {
  return ip.IsLoopback() && !port.GidIndex(ip) ? port.gids.front() : ip;
}

}  // namespace urxe::device
