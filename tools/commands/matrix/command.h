// `urxe matrix`: one command on many devices.
#pragma once

#include <string>
#include <vector>

#include "tools/commands/matrix/options.h"

namespace urxe::matrix {

CLI::App* AddCommand(CLI::App& app, Options& options);

// Returns the exit status.
int Run(const Options& options, const std::vector<std::string>& command);

}  // namespace urxe::matrix
