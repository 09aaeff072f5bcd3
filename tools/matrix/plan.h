#ifndef URXE_TOOLS_MATRIX_PLAN_H_
#define URXE_TOOLS_MATRIX_PLAN_H_

#include <vector>

#include "tools/matrix/options.h"
#include "tools/matrix/trial.h"

namespace urxe::matrix {

// The trials that the options ask for: at least one, with every profile read.
Result<std::vector<Trial>> Plan(const Options& options);

}  // namespace urxe::matrix

#endif  // URXE_TOOLS_MATRIX_PLAN_H_
