// The commands that report an id's addresses and route.
#include <endian.h>

#include <algorithm>
#include <cstring>

#include "emulator/kernel/ucma/socket_address.h"
#include "emulator/kernel/ucma/ucma_file.h"
#include "emulator/run/infiniband.h"

namespace urxe::kernel {
namespace {

using cma::CmAddress;
using cma::CmId;

constexpr uint8_t kExactly = 2;  // A path's selector.

wire::Address GidOf(const CmId& id, const wire::Address& address) {
  if (!id.Port().infiniband || address.IsUnspecified()) return address;
  return run::infiniband::GidAt(address, id.GetDevice().GetProfile());
}

ib_user_path_rec PathRecord(const CmId& id) {
  constexpr uint8_t kRate100Gbps = 16;
  const cma::CmAttributes& terms = id.Attributes();
  ib_user_path_rec path{.pkey = htobe16(id.Port().IpPkey())};
  std::ranges::copy(GidOf(id, terms.route.source).bytes, path.sgid);
  std::ranges::copy(GidOf(id, terms.route.destination).bytes, path.dgid);
  if (!id.Where().resolved) return path;
  path.flow_label = htobe32(terms.flow_label);
  path.reversible = 1;
  path.mtu = terms.path_mtu;
  path.hop_limit = cma::kCmHopLimit;
  if (id.Port().infiniband) {
    path.slid = htobe16(id.Port().lid);
    path.dlid = htobe16(run::infiniband::LidAt(id.GetDevice().Run(), terms.route.destination));
    path.hop_limit = 0;
  }
  path.traffic_class = terms.route.traffic_class;
  path.mtu_selector = path.rate_selector = path.packet_life_time_selector = kExactly;
  path.rate = kRate100Gbps;
  // An ACK takes two lifetimes, and these are exponents.
  path.packet_life_time =
      std::max<uint8_t>(terms.chosen_ack_timeout.value_or(terms.ack_timeout), 1) - 1;
  return path;
}

kabi::PackedPath Packed(const ib_user_path_rec& path) {
  const auto exactly = [](uint32_t value) {
    return static_cast<uint8_t>(kExactly << 6 | (value & 0x3f));
  };
  return {.dgid = std::to_array(path.dgid),
          .sgid = std::to_array(path.sgid),
          .dlid = path.dlid,
          .slid = path.slid,
          .flow_label_and_hop_limit = htobe32(be32toh(path.flow_label) << 8 | path.hop_limit),
          .traffic_class = path.traffic_class,
          .reversible = static_cast<uint8_t>(path.reversible << 7),
          .pkey = path.pkey,
          .mtu = exactly(path.mtu),
          .rate = exactly(path.rate),
          .packet_life_time = exactly(path.packet_life_time)};
}

template <typename Address>
void Put(const Address& address, __kernel_sockaddr_storage& place, uint16_t& size) {
  std::memcpy(&place, &address, sizeof(address));
  size = SizeOfFamily(place.ss_family);
}

void PutAddresses(const CmId& id, rdma_ucm_query_addr_resp& response) {
  Put(ToSocketAddress(id.Where().source), response.src_addr, response.src_size);
  Put(ToSocketAddress(id.Where().DestinationOrWildcard()), response.dst_addr, response.dst_size);
}

void PutGids(const CmId& id, rdma_ucm_query_addr_resp& response) {
  const auto as_gid = [&](const wire::Address& gid, const std::optional<CmAddress>& address) {
    const uint16_t port = address ? address->port : 0;
    return kabi::InfiniBandAddress{.pkey = response.pkey,
                                   .gid = GidOf(id, gid).bytes,
                                   .service_id = htobe64(wire::ServiceId(id.PortSpace(), port))};
  };
  const wire::Route& route = id.Attributes().route;
  Put(as_gid(route.source, id.Where().source), response.src_addr, response.src_size);
  Put(as_gid(route.destination, id.Where().destination), response.dst_addr, response.dst_size);
}

template <typename Response>
void PutDevice(const CmId& id, Response& response) {
  response.node_guid = htobe64(id.GetDevice().Guid());
  response.port_num = id.Port().number;
  response.ibdev_index = id.GetDevice().State().Index();
}

}  // namespace

Result<> UcmaFile::QueryRoute(Call& call) {
  const auto request = call.Request<rdma_ucm_query>();
  auto id = channel_.Find(request.id);
  if (!id) return Pass(id);
  const CmId::Path& path = (*id)->Where();
  rdma_ucm_query_route_resp response{.src_addr = ToSocketAddress(path.source),
                                     .dst_addr = ToSocketAddress(path.DestinationOrWildcard())};
  if (path.has_device) {
    PutDevice(**id, response);
    response.num_paths = path.resolved ? 1 : 0;
    response.ib_route[0] = PathRecord(**id);
  }
  return call.Respond(request.response, response);
}

Result<> UcmaFile::Query(Call& call) {
  const auto request = call.Request<rdma_ucm_query>();
  auto id = channel_.Find(request.id);
  if (!id) return Pass(id);
  const CmId::Path& path = (*id)->Where();
  const auto lacks_room = [] { return Refuse(ENOSPC, "the response has too little room"); };

  if (request.option == RDMA_USER_CM_QUERY_PATH) {
    if (call.room < sizeof(rdma_ucm_query_path_resp)) return lacks_room();
    if (!path.resolved) return call.Respond(request.response, rdma_ucm_query_path_resp{});
    return call.Respond(request.response, kabi::OnePathResponse{.path = Packed(PathRecord(**id))});
  }
  if (request.option != RDMA_USER_CM_QUERY_ADDR && request.option != RDMA_USER_CM_QUERY_GID)
    return Refuse(ENOSYS, "there is no query {}", request.option);
  if (call.room < offsetof(rdma_ucm_query_addr_resp, ibdev_index)) return lacks_room();

  rdma_ucm_query_addr_resp response{};
  if (path.has_device) {
    PutDevice(**id, response);
    response.pkey = htobe16((*id)->Port().IpPkey());
  }
  (request.option == RDMA_USER_CM_QUERY_GID ? PutGids : PutAddresses)(**id, response);
  return call.Respond(request.response, response);
}

}  // namespace urxe::kernel
