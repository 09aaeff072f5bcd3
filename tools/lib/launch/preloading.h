// Which programs take the library that gives them the device.
#ifndef URXE_TOOLS_LIB_LAUNCH_PRELOADING_H_
#define URXE_TOOLS_LIB_LAUNCH_PRELOADING_H_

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

#endif  // URXE_TOOLS_LIB_LAUNCH_PRELOADING_H_
