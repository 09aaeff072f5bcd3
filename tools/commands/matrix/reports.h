#pragma once

#include <string>
#include <vector>

#include "tools/commands/matrix/trial.h"

namespace urxe::matrix {

std::string Table(const std::vector<Trial>& trials);
std::string Json(const std::vector<Trial>& trials, const std::vector<std::string>& command);
std::string Junit(const std::vector<Trial>& trials, const std::vector<std::string>& command);

}  // namespace urxe::matrix
