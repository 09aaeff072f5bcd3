#ifndef URXE_TOOLS_COMMANDS_MATRIX_PLAN_H_
#define URXE_TOOLS_COMMANDS_MATRIX_PLAN_H_

#include <vector>

#include "tools/commands/matrix/options.h"
#include "tools/commands/matrix/trial.h"

namespace urxe::matrix {

// The trials that the options ask for: at least one, with every profile read.
Result<std::vector<Trial>> Plan(const Options& options);

}  // namespace urxe::matrix

#endif  // URXE_TOOLS_COMMANDS_MATRIX_PLAN_H_
