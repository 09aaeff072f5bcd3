// What `urxe ctl` can do to the runs of a survey. Each returns when the run shows it.
#pragma once

#include <span>
#include <string>

#include "tools/commands/ctl/survey.h"

namespace urxe::ctl {

// Devices of the fabric's host.
struct Target {
  std::optional<std::string> device;  // Without a name, every device.
  std::optional<unsigned> port;       // Without a number, every port.
};

// Keeps any other `urxe ctl` from changing the runs, until this process ends.
Result<> TakeCharge(const Survey& survey);

Result<> SetFaults(const Survey& survey, std::span<const std::string> specs,
                   std::optional<uint64_t> seed);
// Each is a process id, or a host. One host is parted from all others, and several from each other.
Result<> Partition(const Survey& survey, std::span<const std::string> parties);
void Heal(const Survey& survey);
Result<> KillHost(const Survey& survey, const std::string& name);

Result<> Unplug(const Survey& survey, const Target& target, bool unplugged);
Result<> FailDevices(const Survey& survey, const Target& target);
Result<> PullDevices(const Survey& survey, const Target& target, bool pulled);
// These two are for InfiniBand.
Result<> SetLid(const Survey& survey, const Target& target, uint16_t lid);
Result<> SetPkey(const Survey& survey, const Target& target, unsigned index, uint16_t pkey);

}  // namespace urxe::ctl
