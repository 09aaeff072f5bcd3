#include "emulator/verbs/address_handle.h"

#include "emulator/run/gid_table.h"

namespace urxe::verbs {

Result<wire::Route> RouteOf(const ib_uverbs_qp_dest& path, const process::Device& device) {
  const run::PortState& port = device.Port();
  const Profile& profile = device.GetProfile();
  if (auto valid = process::CheckPortNumber(path.port_num); !valid) return Pass(valid);
  if (path.is_global == 0)
    return Refuse(EINVAL, "RoCE has no LIDs: set ah_attr.is_global and ah_attr.grh");
  if (path.sgid_index >= profile.gid_tbl_len) {
    return Refuse(EINVAL, "sgid_index {} exceeds the limit of {}", path.sgid_index,
                  profile.gid_tbl_len - 1);
  }
  const wire::Address source = run::GidAt(port, profile, path.sgid_index).address;
  if (source.IsUnspecified()) return Refuse(ENODATA, "GID {} is empty", path.sgid_index);
  const auto destination = wire::Address::FromV6(path.dgid);
  if (destination.IsUnspecified())
    return Refuse(EINVAL, "dgid {} is no peer's address", destination.Text());
  if (source.IsV4() != destination.IsV4()) {
    return Refuse(EINVAL, "GID {} ({}) and dgid {} are of different IP versions", path.sgid_index,
                  source.Text(), destination.Text());
  }
  // Linux has no IPv6 multicast on loopback.
  const bool reached = destination.IsMulticast() ? destination.IsV4() || !port.loopback
                                                 : port.GidIndex(destination) ||
                                                       port.loopback == destination.IsLoopback();
  if (!reached) {
    return Refuse(ENETUNREACH,
                  "{} cannot be reached from {}; name the interface that leads there with --netdev",
                  destination.Text(), port.netdev.data());
  }
  return wire::Route{source, destination, path.traffic_class};
}

AddressHandle::AddressHandle(process::Device& device, process::Quota::Share share,
                             std::shared_ptr<ProtectionDomain> domain, const wire::Route& route)
    : device_(device),
      share_(std::move(share)),
      domain_(std::move(domain)),
      route_(route),
      number_(device.address_handles.Add(this)) {}

std::optional<wire::Route> AddressHandle::RouteFor(memory::Domain domain) const {
  return domain == domain_->Identity() ? std::optional(route_) : std::nullopt;
}

}  // namespace urxe::verbs
