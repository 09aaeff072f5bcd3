#pragma once

#include <span>
#include <string>

#include "tools/conform/runner.h"

namespace urxe::conform {

// A line for each case: its name, its rule and the source, with tabs between.
std::string Listing(std::span<const Case> cases);

// For a finding whose verdict is a failure.
std::string Complaint(const Finding& finding);

// The counts of each area, and the reasons for the skips.
std::string Summary(std::span<const Finding> findings);

// A suite for each area.
std::string Junit(std::span<const Finding> findings);

}  // namespace urxe::conform
