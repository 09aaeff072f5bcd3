#ifndef URXE_TOOLS_COMMANDS_CTL_LISTING_H_
#define URXE_TOOLS_COMMANDS_CTL_LISTING_H_

#include <string>

#include "tools/commands/ctl/survey.h"

namespace urxe::ctl {

// A line for each run, fault, device, process and QP. Its first word says which.
std::string Listing(const Survey& survey);

}  // namespace urxe::ctl

#endif  // URXE_TOOLS_COMMANDS_CTL_LISTING_H_
