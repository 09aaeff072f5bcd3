#include "emulator/verbs/qp_network.h"

#include "emulator/verbs/address_handle.h"

namespace urxe::verbs {

bool QpNetwork::Carries(const wire::Route& route, size_t packet_size) const {
  constexpr size_t kOverIpv4 = 20 + 8;
  constexpr size_t kOverIpv6 = 40 + 8;
  const size_t mtu = qp_.profile.link_mtu;
  return packet_size + kOverIpv6 <= mtu ||
         (packet_size + kOverIpv4 <= mtu && route.destination.IsV4());
}

wire::MutableBytes QpNetwork::PacketBuffer() {
  return Engine().Port().Buffer(Sender(), qp_.attributes.route, qp_.attributes.peer_qpn);
}

void QpNetwork::Send(const wire::Route& route, size_t size, wire::FlushIcrc flush_icrc) {
  if (!Carries(route, size)) return device_.Count(transport::Counter::kSendErrors);
  Engine().Port().Send(Sender(), route, size, flush_icrc);
}

void QpNetwork::Reply(const wire::Packet& reply, Urgency urgency) {
  Engine().Port().Reply(Sender(), qp_.attributes.route, reply, urgency);
}

std::optional<wire::Route> QpNetwork::RouteOf(uint32_t address_handle) {
  const AddressHandle* found = device_.address_handles.Find(address_handle);
  return found != nullptr ? found->RouteFor(qp_.domain) : std::nullopt;
}

}  // namespace urxe::verbs
