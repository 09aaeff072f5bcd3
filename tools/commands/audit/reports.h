#pragma once

#include <string>
#include <vector>

#include "tools/commands/audit/assessment.h"
#include "tools/lib/watch/findings.h"

namespace urxe::audit {

struct Audit {
  std::vector<std::string> command;
  int wait_status;
  watch::Findings findings;
  Assessment assessment;
};

std::string Text(const Audit& audit);
std::string Json(const Audit& audit);

}  // namespace urxe::audit
