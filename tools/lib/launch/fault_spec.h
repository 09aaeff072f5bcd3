#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "emulator/os/result.h"
#include "emulator/run/run_state.h"

namespace urxe::launch {

// A fault of each subject, with no value and no aim.
std::vector<run::Fault> FaultSubjects();

// Reads SUBJECT[=VALUE][:AIM]..., or several with commas between them, as in
// drop=0.05,ibv_create_cq=ENOMEM:nth=3.
Result<std::vector<run::Fault>> ParseFaults(std::string_view spec);
// No more than a run can have.
Result<std::vector<run::Fault>> ParseFaults(std::span<const std::string> specs);

// The words that may follow `before`, which is empty or ends with '=' or ':', within one fault.
std::vector<std::string> FaultWordsAfter(std::string_view before);

// Only our provider shows the device a post before it is made.
Result<> CheckProviderFor(std::span<const run::Fault> faults, run::Provider provider);

// The given one, or a random one. Says on stderr which, if any of the faults depends on it.
uint64_t ChooseSeed(std::optional<uint64_t> given, std::span<const run::Fault> faults);

// The run must have the hosts and the devices that they name.
Result<> CheckAims(std::span<const std::string> specs, const run::RunState& run);

}  // namespace urxe::launch
