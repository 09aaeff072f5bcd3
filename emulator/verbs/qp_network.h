#pragma once

#include <vector>

#include "emulator/process/engine.h"
#include "emulator/transport/endpoint.h"

namespace urxe::verbs {

// Joins a QP's transport to its port. Every call needs the shard's lock.
class QpNetwork final : public transport::Network {
 public:
  QpNetwork(process::Device& device, const transport::Endpoint& qp)
      : port(&device.Port(1)), device_(device), qp_(qp) {}

  // Whether the packet gets through the port to the QP. If not, it says why.
  bool Admits(const wire::Route& route, const wire::Packet& packet);
  // The IP group that carries the packets of a multicast GID.
  link::Group GroupOf(const wire::Address& gid) const;

  process::Engine* engine = nullptr;
  run::PortState* port;
  uint16_t pkey_index = 0;
  uint16_t peer_lid = 0;  // On UD, that of the latest send.
  std::vector<wire::Address> multicast_gids;

 private:
  process::Engine& Engine() const { return *engine; }
  net::Port::Sender Sender() const { return {*port, qp_.qpn}; }
  uint16_t Pkey() const { return port->pkeys[pkey_index].load(std::memory_order_relaxed); }
  // The profile's link may be narrower than the interface, and then loses what is too long for it.
  bool Carries(const wire::Route& route, size_t packet_size) const;
  // False once the peer has got another LID.
  bool HasPeerLid(const wire::Address& peer) const;

  wire::MutableBytes PayloadRoom(const wire::Packet& headers, size_t size) override;
  void Send(const wire::Route& route, wire::Packet& packet, wire::FlushIcrc flush_icrc) override;
  void Transmit() override { Engine().Port().Transmit(); }
  void Reply(wire::Packet& reply, Urgency urgency) override;
  Time Pace(const transport::Destination& destination, size_t payload_size, Time now) override {
    return Engine().Port().Pace(destination, payload_size, now);
  }
  std::optional<wire::Route> RouteOf(uint32_t address_handle) override;
  std::optional<wire::Route> RouteTo(const rxe_av& address) override;
  transport::Origin OriginOf(const wire::Route& route, const wire::Packet& packet) override;
  void SendEcho(const wire::Echo& echo) override {
    Engine().Port().SendEcho(qp_.attributes.route, echo);
  }
  bool HasBacklog(const wire::Echo& echo) override {
    return Engine().Port().HasBacklog(qp_.attributes.route, echo);
  }
  uint32_t Overflows() override { return Engine().Overflows(qp_.attributes.peer_qpn); }

  process::Device& device_;
  const transport::Endpoint& qp_;
  wire::MutableBytes buffer_;
};

}  // namespace urxe::verbs
