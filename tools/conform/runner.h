#pragma once

#include <functional>
#include <span>
#include <vector>

#include "tools/conform/catalogue.h"
#include "tools/conform/deviations.h"
#include "tools/conform/isolated.h"

namespace urxe::conform {

// A case's result, once the deviations are taken into account.
enum class Verdict { kPassed, kFailed, kKnown, kSkipped };

struct Finding {
  Verdict Judge() const;

  const Case* which;
  const Deviation* deviation;  // May be null.
  Ending ending;
};

// Calls `ended` as each case ends, and returns the findings in the order of `cases`.
std::vector<Finding> RunCases(std::span<const Case> cases, std::span<const Deviation> deviations,
                              Seconds limit, const std::function<void(const Finding&)>& ended);

}  // namespace urxe::conform
