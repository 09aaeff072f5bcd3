#pragma once

#include <string>

#include "tools/commands/ctl/survey.h"

namespace urxe::ctl {

// A line for each run, fault, device, process and QP. Its first word says which.
std::string Listing(const Survey& survey);

}  // namespace urxe::ctl
