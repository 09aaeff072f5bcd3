#pragma once

#include <array>
#include <string>
#include <vector>

#include "tools/lib/launch/options.h"

namespace urxe::launch {

// Every variable that Prepare may set.
inline constexpr std::array kRunVariables{"URXE_RUN",      "URXE_PORT",    "LD_PRELOAD",
                                          "RDMAV_DRIVERS", "ASAN_OPTIONS", "VALGRIND_OPTS",
                                          "SYSFS_PATH"};

// Sets the run up, and this process's environment with it. Unless the options name an owner, it
// must then become the command.
Result<> Prepare(const RunOptions& options);

// Becomes the command, so that its signals and its exit status are ours. Returns only on failure,
// after saying why.
int Exec(std::vector<std::string> command);

// Prepare, and then Exec.
int Run(const RunOptions& options, std::vector<std::string> command);

// Prints it as urxe's own failure, and returns the exit status for that.
int Fail(std::string_view message);

}  // namespace urxe::launch
