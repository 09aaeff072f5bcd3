#ifndef URXE_TOOLS_CLI_FAULT_SPEC_H_
#define URXE_TOOLS_CLI_FAULT_SPEC_H_

#include <string_view>

#include "emulator/device/faults.h"
#include "emulator/os/result.h"

namespace urxe::cli {

// Reads SUBJECT=OUTCOME[:nth=N], as in ibv_create_cq=ENOMEM:nth=3.
Result<device::Fault> ParseFault(std::string_view spec);

}  // namespace urxe::cli

#endif  // URXE_TOOLS_CLI_FAULT_SPEC_H_
