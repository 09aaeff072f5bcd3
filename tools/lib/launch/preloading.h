// Which programs take the library that gives them the device.
#pragma once

#include <optional>
#include <string>

#include "emulator/os/result.h"

namespace urxe::launch {

// The file that execvp would run.
std::optional<std::string> FindProgram(const std::string& name);

// Refuses a program that is known to ignore LD_PRELOAD when this process starts it. A script is
// judged by its interpreter, and gives ENOENT if it has none that can run.
Result<> CheckPreloadable(const std::string& path);

}  // namespace urxe::launch
