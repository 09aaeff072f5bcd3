// From options to the devices of a run.
#ifndef URXE_TOOLS_CLI_DEVICES_H_
#define URXE_TOOLS_CLI_DEVICES_H_

#include <string>
#include <vector>

#include "emulator/device/run_state.h"
#include "tools/cli/options.h"

namespace urxe::cli {

struct DeviceChoice {
  std::string name;
  Profile profile;
};

Result<std::vector<DeviceChoice>> ChooseDevices(const RunOptions& options);

void Populate(device::RunState& run, const device::PortState& port,
              const std::vector<DeviceChoice>& devices);

}  // namespace urxe::cli

#endif  // URXE_TOOLS_CLI_DEVICES_H_
