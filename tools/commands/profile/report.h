// What `urxe profile` prints.
#ifndef URXE_TOOLS_COMMANDS_PROFILE_REPORT_H_
#define URXE_TOOLS_COMMANDS_PROFILE_REPORT_H_

#include <string>

#include "emulator/os/result.h"

namespace urxe::profile {

Result<std::string> List();

// Every value, as a profile file that extends nothing.
Result<std::string> Show(const std::string& name_or_path);

Result<std::string> Diff(const std::string& first, const std::string& second);

}  // namespace urxe::profile

#endif  // URXE_TOOLS_COMMANDS_PROFILE_REPORT_H_
