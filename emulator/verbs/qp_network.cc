#include "emulator/verbs/qp_network.h"

#include <algorithm>

#include "emulator/run/infiniband.h"
#include "emulator/verbs/address_handle.h"

namespace urxe::verbs {
namespace {

using transport::Counter;

// Two limited members of a partition cannot talk to each other.
bool PkeysMatch(uint16_t one, uint16_t other) {
  constexpr uint16_t kFullMember = 0x8000;
  return (one & ~kFullMember) != 0 && ((one ^ other) & ~kFullMember) == 0 &&
         ((one | other) & kFullMember) != 0;
}

}  // namespace

bool QpNetwork::Carries(const wire::Route& route, size_t packet_size) const {
  constexpr size_t kOverIpv4 = 20 + 8;
  constexpr size_t kOverIpv6 = 40 + 8;
  const size_t mtu = qp_.profile.link_mtu;
  return packet_size + kOverIpv6 <= mtu ||
         (packet_size + kOverIpv4 <= mtu && route.destination.IsV4());
}

bool QpNetwork::HasPeerLid(const wire::Address& peer) const {
  return !port->infiniband || !device_.Run().outages.any.load(std::memory_order_relaxed) ||
         peer.IsMulticast() || run::infiniband::LidAt(device_.Run(), peer) == peer_lid;
}

bool QpNetwork::Admits(const wire::Route& route, const wire::Packet& packet) {
  if (!Carries(route, wire::kBthSize + packet.PayloadOfEach() + wire::kIcrcSize)) {
    device_.Explain(qp_.qpn, fmt::format("a packet of {} bytes was lost: the link's MTU is {}",
                                         packet.PayloadOfEach(), qp_.profile.link_mtu));
    return false;
  }
  const wire::Route& own = qp_.attributes.route;
  const bool addressed = qp_.type == kabi::QpType::kUd
                             ? port->GidIndex(route.destination) ||
                                   (route.destination.IsMulticast() && !port->unplugged)
                             : route.source == own.destination && route.destination == own.source &&
                                   HasPeerLid(route.source);
  if (!addressed || (port->infiniband && !run::infiniband::LocalRoute::In(route.traffic_class))) {
    device_.Count(*port, Counter::kStrayPackets, packet.count);
    return false;
  }
  if (PkeysMatch(packet.pkey, Pkey())) return true;
  device_.Count(*port, Counter::kStrayPackets, packet.count);
  device_.Count(*port, Counter::kPkeyViolations, packet.count);
  device_.Explain(qp_.qpn, fmt::format("a packet was dropped: its P_Key is {:#x}, and the QP's is "
                                       "{:#x}",
                                       packet.pkey, Pkey()));
  return false;
}

link::Group QpNetwork::GroupOf(const wire::Address& gid) const {
  return {port->infiniband ? run::infiniband::CarrierOf(gid) : gid, port->netdev_index};
}

wire::MutableBytes QpNetwork::PayloadRoom(const wire::Packet& headers, size_t size) {
  // An XRC request may be for another process than that of the peer QP.
  const wire::Qpn reader =
      qp_.type == kabi::QpType::kXrcSend ? wire::Qpn{} : qp_.attributes.peer_qpn;
  buffer_ = Engine().Port().Buffer(Sender(), qp_.attributes.route, reader, headers.count);
  return wire::PayloadIn(buffer_, *headers.opcode, size);
}

void QpNetwork::Send(const wire::Route& route, wire::Packet& packet, wire::FlushIcrc flush_icrc) {
  packet.pkey = Pkey();
  const size_t size = wire::Encode(packet, buffer_);
  const size_t each =
      packet.count == 1 ? size : packet.opcode->HeaderSize() + packet.PayloadOfEach();
  if (!Carries(route, each)) return device_.Count(*port, Counter::kSendErrors, packet.count);
  if (!HasPeerLid(route.destination)) return;
  Engine().Port().Send(Sender(),
                       {.route = route,
                        .packet = buffer_.first(size),
                        .flush_icrc = flush_icrc,
                        .count = packet.count},
                       each * packet.count);
}

void QpNetwork::Reply(wire::Packet& reply, Urgency urgency) {
  reply.pkey = Pkey();
  Engine().Port().Reply(Sender(), qp_.attributes.route, reply, urgency);
}

std::optional<wire::Route> QpNetwork::RouteOf(uint32_t address_handle) {
  const AddressHandle* found = device_.address_handles.Find(address_handle);
  const Path* path = found != nullptr ? found->PathFor(qp_.domain) : nullptr;
  if (path == nullptr || path->port != port->number) return std::nullopt;
  peer_lid = path->lid;
  return path->route;
}

std::optional<wire::Route> QpNetwork::RouteTo(const rxe_av& address) {
  ib_uverbs_qp_dest vector{.sgid_index = address.grh.sgid_index,
                           .traffic_class = address.grh.traffic_class,
                           .is_global = 1,
                           .port_num = address.port_num};
  std::ranges::copy(address.grh.dgid.raw, vector.dgid);
  const Result<Path> path = PathOf(vector, device_);
  return path && path->port == port->number ? std::optional(path->route) : std::nullopt;
}

transport::Origin QpNetwork::OriginOf(const wire::Route& route, const wire::Packet& packet) {
  namespace infiniband = run::infiniband;
  const auto header = infiniband::LocalRoute::In(route.traffic_class);
  if (!port->infiniband || !header) return Network::OriginOf(route, packet);
  transport::Origin origin{std::nullopt, infiniband::LidAt(device_.Run(), route.source),
                           header->service_level};
  if (!header->global) return origin;
  const auto group = std::ranges::find(multicast_gids, route.destination, infiniband::CarrierOf);
  origin.grh = wire::InfiniBandGrh(
      infiniband::GidAt(route.source, qp_.profile),
      group != multicast_gids.end() ? *group : infiniband::GidAt(port->Address(), qp_.profile),
      packet);
  return origin;
}

}  // namespace urxe::verbs
