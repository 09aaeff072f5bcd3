#pragma once

#include <vector>

#include "tools/commands/matrix/options.h"
#include "tools/commands/matrix/trial.h"

namespace urxe::matrix {

// The trials that the options ask for: at least one, with every profile read.
Result<std::vector<Trial>> Plan(const Options& options);

}  // namespace urxe::matrix
