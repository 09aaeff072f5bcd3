#ifndef URXE_TOOLS_CTL_LISTING_H_
#define URXE_TOOLS_CTL_LISTING_H_

#include <string>

#include "tools/ctl/survey.h"

namespace urxe::ctl {

// A line for each run, fault, device, process and QP. Its first word says which.
std::string Listing(const Survey& survey);

}  // namespace urxe::ctl

#endif  // URXE_TOOLS_CTL_LISTING_H_
