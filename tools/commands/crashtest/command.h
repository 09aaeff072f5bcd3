// `urxe crashtest`: whether what peers wrote to a file would survive a power cut.
#pragma once

#include <string>
#include <vector>

#include "tools/commands/crashtest/options.h"

namespace urxe::crashtest {

CLI::App* AddCommand(CLI::App& app, Options& options);

// Returns the exit status, or dies of the signal that interrupted it.
int Run(const Options& options, const std::vector<std::string>& command);

}  // namespace urxe::crashtest
