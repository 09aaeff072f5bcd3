#ifndef URXE_TOOLS_COMMANDS_MATRIX_REPORTS_H_
#define URXE_TOOLS_COMMANDS_MATRIX_REPORTS_H_

#include <string>
#include <vector>

#include "tools/commands/matrix/trial.h"

namespace urxe::matrix {

std::string Table(const std::vector<Trial>& trials);
std::string Json(const std::vector<Trial>& trials, const std::vector<std::string>& command);
std::string Junit(const std::vector<Trial>& trials, const std::vector<std::string>& command);

}  // namespace urxe::matrix

#endif  // URXE_TOOLS_COMMANDS_MATRIX_REPORTS_H_
