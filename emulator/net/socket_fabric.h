#pragma once

#include <string>

#include "emulator/net/fabric.h"
#include "emulator/run/run_state.h"

namespace urxe::net {

// The fabric of UDP sockets and rings that a broker keeps.
class SocketFabric final : public Fabric {
 public:
  SocketFabric(const run::RunState& run, run::HostState& host, std::string broker_program)
      : run_(run), host_(host), broker_program_(std::move(broker_program)) {}

  Clock GetClock() const override;
  Result<Membership> Join(fabric::BrokerCalls* first) override;
  Result<Fd> Publish(int records) override;
  void Open() override;
  void Close() override;

 private:
  fabric::FabricId Id() const { return {host_.netdev.data(), host_.udp_port}; }

  const run::RunState& run_;
  run::HostState& host_;
  std::string broker_program_;
};

}  // namespace urxe::net
