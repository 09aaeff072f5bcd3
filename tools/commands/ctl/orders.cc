#include "tools/commands/ctl/orders.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "tools/lib/launch/fault_spec.h"

namespace urxe::ctl {
namespace {

constexpr auto kLongestWait = std::chrono::seconds(10);

bool HasEnded(const Run& run) {
  struct stat status {};
  return fstat(*run.live.file, &status) == 0 && status.st_nlink == 0;
}

}  // namespace

// The runs come in one order for everyone, so two of us cannot wait for each other.
Result<> TakeCharge(const Survey& survey) {
  for (const Run& run : survey.runs) {
    if (lockf(*run.live.file, F_LOCK, 0) != 0) return Cannot("lock a run");
  }
  return {};
}

Result<> SetFaults(const Survey& survey, std::span<const std::string> specs,
                   std::optional<uint64_t> seed) {
  auto faults = launch::ParseFaults(specs);
  if (!faults) return Pass(faults);
  for (const Run& run : survey.runs) {
    if (auto able = launch::CheckProviderFor(*faults, run.State().stock_provider); !able)
      return able;
  }
  seed = launch::ChooseSeed(seed, *faults);
  for (const Run& run : survey.runs) run.State().faults.Set(*faults, *seed);
  return {};
}

Result<> Partition(const Survey& survey, std::span<const pid_t> pids) {
  std::vector<std::pair<run::Outages*, pid_t>> cuts;
  for (const pid_t pid : pids) {
    const size_t before = cuts.size();
    for (const Run& run : survey.runs) {
      for (const Process& process : run.processes) {
        if (process.pid == pid) cuts.emplace_back(&run.State().outages, process.own_pid);
      }
    }
    if (cuts.size() == before)
      return Refuse(ESRCH, "process {} has no device open; `urxe ctl` lists those that have", pid);
  }
  for (const auto& [outages, pid] : cuts) {
    if (!outages->CutOff(pid)) return Refuse(ENOSPC, "too many are cut off; `urxe ctl heal` first");
  }
  return {};
}

void Heal(const Survey& survey) {
  for (const Run& run : survey.runs) run.State().outages.Heal();
}

Result<> Unplug(const Survey& survey, bool unplugged) {
  for (const Run& run : survey.runs) {
    run.State().outages.unplugged = unplugged;
    run.State().port_events.WakeAll();
  }
  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
  for (const Run& run : survey.runs) {
    while (run.State().outages.port_shows_unplugged != unplugged && !HasEnded(run)) {
      if (std::chrono::steady_clock::now() > deadline)
        return Refuse(ETIMEDOUT, "the urxe-janitor of run {} does not answer", run.live.pid);
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }
  return {};
}

Result<> FailDevices(const Survey& survey, const std::optional<std::string>& name) {
  bool any = false;
  for (const Run& run : survey.runs) {
    for (run::DeviceState& device : run.State().Devices()) {
      if (name && *name != device.name.data()) continue;
      ++device.failures;
      any = true;
    }
    run.State().port_events.WakeAll();
  }
  if (any) return {};
  return Refuse(ENODEV, "there is no device {:?}; `urxe ctl` lists them", name.value_or(""));
}

}  // namespace urxe::ctl
