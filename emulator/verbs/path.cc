#include "emulator/verbs/path.h"

#include "emulator/run/gid_table.h"

namespace urxe::verbs {
namespace {

namespace infiniband = run::infiniband;

Result<wire::Address> SourceGid(const ib_uverbs_qp_dest& vector, const run::PortState& port,
                                const Profile& profile) {
  if (vector.sgid_index >= profile.gid_tbl_len) {
    return Refuse(EINVAL, "sgid_index {} exceeds the limit of {}", vector.sgid_index,
                  profile.gid_tbl_len - 1);
  }
  const wire::Address source = run::GidAt(port, profile, vector.sgid_index).address;
  if (source.IsUnspecified()) return Refuse(ENODATA, "GID {} is empty", vector.sgid_index);
  return source;
}

Result<wire::Route> RoceRoute(const ib_uverbs_qp_dest& vector, const run::PortState& port,
                              process::Device& device) {
  if (vector.is_global == 0)
    return Refuse(EINVAL, "RoCE has no LIDs: set ah_attr.is_global and ah_attr.grh");
  auto source = SourceGid(vector, port, device.GetProfile());
  if (!source) return Pass(source);
  const auto destination = wire::Address::FromV6(vector.dgid);
  if (destination.IsUnspecified())
    return Refuse(EINVAL, "dgid {} is no peer's address", destination.Text());
  if (source->IsV4() != destination.IsV4()) {
    return Refuse(EINVAL, "GID {} ({}) and dgid {} are of different IP versions", vector.sgid_index,
                  source->Text(), destination.Text());
  }
  if (device.Host().netdev.data() == run::HostState::kEveryInterface && !destination.IsV4() &&
      (destination.IsLinkLocal() || destination.IsMulticast() || source->IsLinkLocal())) {
    return Refuse(ENETUNREACH,
                  "devices on several interfaces have no link-local or multicast IPv6; use another "
                  "GID");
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
  return wire::Route{*source, destination, vector.traffic_class};
}

// Nothing refuses a wrong LID or GID. The packets just go nowhere.
Result<wire::Route> InfiniBandRoute(const ib_uverbs_qp_dest& vector, const run::PortState& port,
                                    process::Device& device) {
  const bool global = vector.is_global != 0;
  if (auto source = SourceGid(vector, port, device.GetProfile()); global && !source)
    return Pass(source);
  const auto gid = wire::Address::FromV6(vector.dgid);
  wire::Address destination = infiniband::AddressOf(device.Run(), port, vector.dlid);
  if (global && gid.IsMulticast() && infiniband::IsMulticast(vector.dlid)) {
    destination = infiniband::CarrierOf(gid);
  } else if (vector.dlid == 0) {
    device.Explain({}, "packets will be lost: InfiniBand routes by LID, and ah_attr.dlid is 0");
  } else if (global && gid != infiniband::GidAt(destination, device.GetProfile())) {
    destination = infiniband::AddressOf(device.Run(), port, 0);
    device.Explain({}, fmt::format("packets will be lost: dgid {} is not that of LID {}",
                                   gid.Text(), vector.dlid));
  }
  const infiniband::LocalRoute header{static_cast<uint8_t>(vector.sl & 15), global};
  return wire::Route{port.Address(), destination, header.TrafficClass()};
}

}  // namespace

Result<Path> PathOf(const ib_uverbs_qp_dest& vector, process::Device& device) {
  if (auto valid = device.State().CheckPort(vector.port_num); !valid) return Pass(valid);
  const run::PortState& port = device.Port(vector.port_num);
  return (port.infiniband ? InfiniBandRoute : RoceRoute)(vector, port, device)
      .map([&](const wire::Route& route) {
        return Path{route, port.infiniband ? vector.dlid : uint16_t{0}, port.number};
      });
}

}  // namespace urxe::verbs
