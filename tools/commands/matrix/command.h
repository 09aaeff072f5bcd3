// `urxe matrix`: one command on many devices.
#ifndef URXE_TOOLS_COMMANDS_MATRIX_COMMAND_H_
#define URXE_TOOLS_COMMANDS_MATRIX_COMMAND_H_

#include <string>
#include <vector>

#include "tools/commands/matrix/options.h"

namespace urxe::matrix {

CLI::App* AddCommand(CLI::App& app, Options& options);

// Returns the exit status.
int Run(const Options& options, const std::vector<std::string>& command);

}  // namespace urxe::matrix

#endif  // URXE_TOOLS_COMMANDS_MATRIX_COMMAND_H_
