#ifndef URXE_TOOLS_CLI_RUN_H_
#define URXE_TOOLS_CLI_RUN_H_

#include <string>
#include <vector>

#include "tools/cli/options.h"

namespace urxe::cli {

// Becomes the command, so that its signals and its exit status are ours. Returns only on failure,
// after saying why.
int Run(const RunOptions& options, std::vector<std::string> command);

}  // namespace urxe::cli

#endif  // URXE_TOOLS_CLI_RUN_H_
