// `urxe env`: a run without a command, for runners that start the commands themselves.
#pragma once

#include <string>

#include "emulator/os/result.h"
#include "tools/lib/launch/options.h"

namespace urxe::env {

// Starts the run, and returns its variables as the text to print.
Result<std::string> StartEnv(launch::EnvOptions options);

// `eval "$(urxe env)"` ignores the exit status, and the tests would go on without their device. So
// after a failure this prints a command that fails too.
void MakeEvalFail(const launch::EnvOptions& options);

}  // namespace urxe::env
