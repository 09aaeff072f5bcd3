#pragma once

#include <string>

#include "tools/commands/crashtest/checker.h"
#include "tools/commands/crashtest/cut.h"

namespace urxe::crashtest {

// As in "40 writes and 40 persistent FLUSHes".
std::string Summary(const History& history);

// As in "The checker exited with status 1", with its output.
std::string Described(const Objection& objection);

// A table of the operations before the cut, and what has become of each. A short one has the
// latest, and the latest of those that lose something.
enum class Length { kShort, kFull };
std::string Operations(const Replay& replay, const Cut& cut, Length length);

}  // namespace urxe::crashtest
