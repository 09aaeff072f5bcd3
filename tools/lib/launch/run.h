#pragma once

#include <array>
#include <string>
#include <vector>

#include "tools/lib/launch/devices.h"
#include "tools/lib/launch/options.h"
#include "tools/lib/launch/run_directory.h"

namespace urxe::launch {

// Every variable that Prepare may set.
inline constexpr std::array kRunVariables{"URXE_RUN",      "URXE_PORT",    "LD_PRELOAD",
                                          "RDMAV_DRIVERS", "ASAN_OPTIONS", "VALGRIND_OPTS",
                                          "SYSFS_PATH"};

// The two halves of Prepare. The first makes what a run's hosts share, and sets this process's
// environment. The second gives one host its devices and their files.
Result<Workspace> CreateRun(const RunOptions& options, uint32_t hosts);
Result<> EquipHost(const run::RunDirectory& directory, const run::RunState& run,
                   run::HostState& host, const Machine& machine);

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
