// How a run that is nested in `urxe matrix` or `urxe audit` makes itself known to them.
#pragma once

#include <vector>

#include "emulator/run/run_state.h"

namespace urxe::launch {

// Makes the runs that this process's descendants start register with `watched`.
Result<> Recruit(const run::RunDirectory& watched);

// Links the run's state into each watched run around it, where the state outlasts the run.
void RegisterNestedRun(const run::RunDirectory& run);

// The RunState of each run that has registered.
std::vector<Mapping> NestedRuns(const run::RunDirectory& watched);

}  // namespace urxe::launch
