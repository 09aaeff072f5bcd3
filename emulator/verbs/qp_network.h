#pragma once

#include "emulator/process/process.h"
#include "emulator/transport/endpoint.h"

namespace urxe::verbs {

// Joins a QP's transport to the process's port. Every call needs the process's lock.
class QpNetwork final : public transport::Network {
 public:
  QpNetwork(process::Process& process, process::Device& device, const transport::Endpoint& qp)
      : process_(process), device_(device), qp_(qp) {}

  // The profile's link may be narrower than the interface, and then loses what is too long for it.
  bool Carries(const wire::Route& route, size_t packet_size) const;

 private:
  process::Engine& Engine() const { return *process_.RunningEngine(); }
  net::Port::Sender Sender() const { return {device_.State(), qp_.qpn}; }

  wire::MutableBytes PacketBuffer() override;
  void Send(const wire::Route& route, size_t size, wire::FlushIcrc flush_icrc) override;
  void Transmit() override { Engine().Port().Transmit(); }
  void Reply(const wire::Packet& reply, Urgency urgency) override;
  Time Pace(const transport::Destination& destination, size_t payload_size, Time now) override {
    return Engine().Port().Pace(destination, payload_size, now);
  }
  std::optional<wire::Route> RouteOf(uint32_t address_handle) override;
  void SendEcho(const wire::Echo& echo) override {
    Engine().Port().SendEcho(qp_.attributes.route, echo);
  }
  bool HasBacklog() override {
    return Engine().Links().HasBacklog(link::RangeOf(qp_.attributes.peer_qpn));
  }
  uint32_t Overflows() override { return Engine().Overflows(qp_.attributes.peer_qpn); }

  process::Process& process_;
  process::Device& device_;
  const transport::Endpoint& qp_;
};

}  // namespace urxe::verbs
