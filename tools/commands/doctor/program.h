// What a program would get under `urxe run`. It is not run.
#pragma once

#include <string>
#include <vector>

#include "tools/commands/doctor/checks.h"

namespace urxe::doctor {

struct Diagnosis {
  std::vector<Finding> findings;
  bool links_verbs = false;
};

Diagnosis ExamineProgram(const std::string& name);

}  // namespace urxe::doctor
