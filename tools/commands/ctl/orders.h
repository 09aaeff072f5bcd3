// What `urxe ctl` can do to the runs of a survey.
#pragma once

#include <span>
#include <string>

#include "tools/commands/ctl/survey.h"

namespace urxe::ctl {

// Keeps any other `urxe ctl` from changing the runs, until this process ends.
Result<> TakeCharge(const Survey& survey);

Result<> SetFaults(const Survey& survey, std::span<const std::string> specs,
                   std::optional<uint64_t> seed);
Result<> Partition(const Survey& survey, std::span<const pid_t> pids);
void Heal(const Survey& survey);
// Returns when the ports show it.
Result<> Unplug(const Survey& survey, bool unplugged);
// Without a name, every device.
Result<> FailDevices(const Survey& survey, const std::optional<std::string>& name);

}  // namespace urxe::ctl
