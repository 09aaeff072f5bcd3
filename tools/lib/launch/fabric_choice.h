#pragma once

#include <optional>

#include "emulator/fabric/broker_client.h"
#include "emulator/run/run_state.h"
#include "tools/lib/launch/installation.h"
#include "tools/lib/launch/options.h"

namespace urxe::launch {

// The RunState of the run that this one is nested in, and its fabric.
std::optional<Mapping> OuterRun();
std::optional<fabric::FabricId> OuterFabric();

// Where a fabric on `lo` is when the standard port is taken.
uint16_t PortOfUser();

// Joins the fabric that the options name, else the outer run's, else the default one.
Result<fabric::BrokerClient> JoinFabric(const RunOptions& options,
                                        const std::optional<fabric::FabricId>& outer,
                                        const run::PortState& port,
                                        const Installation& installation);

}  // namespace urxe::launch
