// What one power cut loses of the bytes that are at risk.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tools/commands/crashtest/replay.h"

namespace urxe::crashtest {

// The likeliest to show a bug come first.
enum class Pattern {
  kOnlyNewest,  // It has overtaken all the others.
  kOneMissing,
  kNewestTorn,
  kOneTorn,
  kAllPresent,
  kRandom,
  kNumbered,  // One of the CutsAt a moment.
};

struct Recipe {
  size_t position;  // Of the replay.
  Pattern pattern;
  uint64_t seed;
  uint64_t number = 0;
};

struct Loss {
  auto operator<=>(const Loss&) const = default;

  size_t operation;
  Range range;
};

// By operation. Those that lose nothing are left out.
using Cut = std::vector<Loss>;

// In how many ways the operations at risk can be present, missing or torn at this moment, less
// those that an earlier moment had. That may be infinity.
double CutsAt(const Replay& replay);

// The replay is at the recipe's position.
Cut CutBy(const Recipe& recipe, const Replay& replay);

Range LossOf(const Cut& cut, size_t operation);

// What the cut leaves on top of the persistent bytes, by offset and without overlap.
std::vector<Patch> Survivors(const Cut& cut, const Replay& replay);

}  // namespace urxe::crashtest
