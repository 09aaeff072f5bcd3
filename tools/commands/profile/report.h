// What `urxe profile` prints.
#pragma once

#include <string>

#include "emulator/os/result.h"

namespace urxe::profile {

Result<std::string> List();

// Every value, as a profile file that extends nothing.
Result<std::string> Show(const std::string& name_or_path);

Result<std::string> Diff(const std::string& first, const std::string& second);

}  // namespace urxe::profile
