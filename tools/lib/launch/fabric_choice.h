#pragma once

#include <optional>

#include "emulator/fabric/broker_client.h"
#include "emulator/run/run_state.h"
#include "tools/lib/launch/installation.h"
#include "tools/lib/launch/options.h"

namespace urxe::launch {

// The run that this one is nested in.
struct Outer {
  Mapping pages;
  run::RunState& state;
  run::HostState& host;
};
std::optional<Outer> OuterRun();
std::optional<fabric::FabricId> OuterFabric();
// That of the outer run's first port, or else loopback.
std::string DefaultInterface();

// Where a fabric on `lo` is when the standard port is taken.
uint16_t PortOfUser();

// Joins the fabric that the options name, else the outer run's, else the default one. `place` has
// the interface, and gets what the fabric really has.
Result<fabric::BrokerClient> JoinFabric(const RunOptions& options, fabric::FabricId& place,
                                        const Installation& installation);

}  // namespace urxe::launch
