// Which images to check.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tools/commands/crashtest/cut.h"

namespace urxe::crashtest {

struct Plan {
  // All the cuts of the history, or a sample if there are more than `most`.
  static Plan For(const History& history, size_t most, uint64_t seed);

  bool IsSample() const { return possible > static_cast<double>(recipes.size()); }

  std::vector<Recipe> recipes;  // By position.
  double possible = 0;
};

}  // namespace urxe::crashtest
