// From options to the devices of a run.
#pragma once

#include <string>
#include <vector>

#include "emulator/run/run_state.h"
#include "tools/lib/launch/options.h"

namespace urxe::launch {

struct DeviceChoice {
  std::string name;
  Profile profile;
};

Result<std::vector<DeviceChoice>> ChooseDevices(const RunOptions& options);

void Populate(run::RunState& run, const run::PortState& port,
              const std::vector<DeviceChoice>& devices);

}  // namespace urxe::launch
