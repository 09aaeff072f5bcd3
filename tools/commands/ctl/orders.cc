#include "tools/commands/ctl/orders.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <thread>

#include "emulator/run/infiniband.h"
#include "tools/lib/launch/fault_spec.h"
#include "tools/lib/text/nearest.h"
#include "tools/lib/text/words.h"

namespace urxe::ctl {
namespace {

constexpr auto kLongestWait = std::chrono::seconds(10);

bool HasEnded(const Run& run) {
  struct stat status {};
  return fstat(*run.live.file, &status) == 0 && status.st_nlink == 0;
}

template <typename Condition>
Result<> AwaitJanitor(const Run& run, Condition done) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
  while (!done() && !HasEnded(run)) {
    if (std::chrono::steady_clock::now() > deadline)
      return Refuse(ETIMEDOUT, "the urxe-janitor of run {} does not answer", run.live.pid);
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return {};
}

// Makes a change, and has the host's janitor show it.
Result<> Order(const Run& run, run::HostState& host, const std::function<Result<>()>& change) {
  run.State().outages.any = true;
  return AwaitJanitor(run, [&] { return host.followed.load(); }).and_then(change).and_then([&] {
    ++host.orders;
    host.port_events.WakeAll();
    return AwaitJanitor(run, [&] { return host.orders_shown == host.orders; });
  });
}

// `change` gets each port of the target.
Result<> ChangePorts(const Survey& survey, const Target& target,
                     const std::function<Result<>(const run::Attachment&)>& change) {
  bool any = false;
  for (const Run& run : survey.runs) {
    auto shown = Order(run, run.Host(), [&] {
      Result<> changed;
      for (run::DeviceState& device : run.Host().Devices()) {
        if (target.device && *target.device != device.name.data()) continue;
        any = true;
        if (changed) changed = device.CheckPort(target.port.value_or(1));
        for (run::PortState& port : device.Ports()) {
          if (changed && target.port.value_or(port.number) == port.number)
            changed = change({run.Host(), device, port});
        }
      }
      return changed;
    });
    if (!shown) return shown;
  }
  if (any) return {};
  return Refuse(ENODEV, "there is no device {:?}; `urxe ctl` lists them",
                target.device.value_or(""));
}

Result<> CheckInfiniBand(const run::Attachment& at) {
  if (at.port.infiniband) return {};
  return Refuse(EINVAL, "{} is not InfiniBand; run it with --set link_layer=infiniband",
                at.device.name.data());
}

Result<std::pair<const Run*, run::HostState*>> FindHost(const Survey& survey,
                                                        std::string_view name) {
  for (const Run& run : survey.runs) {
    if (!run.State().cluster) continue;
    std::vector<std::string_view> names;
    for (run::HostState& host : run.State().Hosts()) {
      if (names.emplace_back(host.name.data()) == name) return std::pair(&run, &host);
    }
    return text::Unknown("host", name, names);
  }
  return Refuse(ENOENT, "there is no host {:?}: only a cluster has hosts", name);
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
    if (auto able = launch::CheckProviderFor(*faults, run.State().provider); !able) return able;
  }
  // Each run may have other devices.
  Result<> aimed;
  for (const Run& run : survey.runs) {
    if (aimed = launch::CheckAims(specs, run.State()); aimed) break;
  }
  if (!aimed) return aimed;
  seed = launch::ChooseSeed(seed, *faults);
  for (const Run& run : survey.runs) run.State().faults.Set(*faults, *seed);
  return {};
}

Result<> Partition(const Survey& survey, std::span<const std::string> parties) {
  std::vector<std::pair<const Run*, pid_t>> cuts;
  std::vector<std::pair<const Run*, run::HostState*>> hosts;
  for (const std::string& party : parties) {
    const std::optional<uint64_t> pid = text::ParseNumber(party);
    if (!pid) {
      auto host = FindHost(survey, party);
      if (!host) return Pass(host);
      if (std::ranges::count(hosts, *host) != 0) return Refuse(EINVAL, "{} is named twice", party);
      hosts.push_back(*host);
      continue;
    }
    const size_t before = cuts.size();
    for (const Run& run : survey.runs) {
      for (const Process& process : run.processes) {
        if (process.pid != 0 && std::cmp_equal(process.pid, *pid))
          cuts.emplace_back(&run, process.own_pid);
      }
    }
    if (cuts.size() == before)
      return Refuse(ESRCH, "process {} has no device open; `urxe ctl` lists those that have", *pid);
  }
  for (const auto& [run, pid] : cuts) {
    run->State().outages.any = true;
    if (!run->State().outages.CutOff(run->Host().index, pid))
      return Refuse(ENOSPC, "too many are cut off; `urxe ctl heal` first");
  }
  for (const auto& [run, host] : hosts) {
    run->State().outages.any = true;
    for (run::HostState& other : run->State().Hosts()) {
      const bool named = std::ranges::count(hosts, std::pair(run, &other)) != 0;
      if (&other != host && (named || hosts.size() == 1))
        run->State().outages.Part(host->index, other.index);
    }
  }
  return {};
}

void Heal(const Survey& survey) {
  for (const Run& run : survey.runs) run.State().outages.Heal();
}

Result<> KillHost(const Survey& survey, const std::string& name) {
  auto found = FindHost(survey, name);
  if (!found) return Pass(found);
  run::HostState& host = *found->second;
  if (host.dead) return {};
  return Order(*found->first, host, [&] {
    host.dead = true;
    return Result<>();
  });
}

Result<> Unplug(const Survey& survey, const Target& target, bool unplugged) {
  return ChangePorts(survey, target, [&](const run::Attachment& at) {
    for (run::DeviceState& device : at.host.Devices()) {
      for (run::PortState& port : device.Ports()) {
        if (port.SharesCableWith(at.port)) port.unplugged = unplugged;
      }
    }
    return Result<>();
  });
}

Result<> FailDevices(const Survey& survey, const Target& target) {
  return ChangePorts(survey, {target.device, target.port.value_or(1)},
                     [](const run::Attachment& at) {
                       ++at.device.failures;
                       return Result<>();
                     });
}

Result<> PullDevices(const Survey& survey, const Target& target, bool pulled) {
  return ChangePorts(survey, target, [&](const run::Attachment& at) {
    at.device.pulled = pulled;
    return Result<>();
  });
}

Result<> SetLid(const Survey& survey, const Target& target, uint16_t lid) {
  return ChangePorts(
      survey, {target.device, target.port.value_or(1)}, [&](const run::Attachment& at) {
        return CheckInfiniBand(at).and_then([&]() -> Result<> {
          for (const Run& run : survey.runs) {
            const auto owner =
                run.State().Find(run::infiniband::AddressOf(run.State(), at.port, lid));
            if (owner && owner->port.Address() != at.port.Address())
              return Refuse(EEXIST, "LID {} is that of {}{}{}; choose another", lid,
                            owner->device.name.data(), run.State().cluster ? " on " : "",
                            owner->host.name.data());
          }
          at.port.lid = lid;
          return {};
        });
      });
}

Result<> SetPkey(const Survey& survey, const Target& target, unsigned index, uint16_t pkey) {
  return ChangePorts(survey, target, [&](const run::Attachment& at) {
    return CheckInfiniBand(at).and_then([&]() -> Result<> {
      if (index >= at.device.profile.pkey_tbl_len) {
        return Refuse(EINVAL,
                      "there is no index {}; run it with a higher --set pkey_tbl_len than {}",
                      index, at.device.profile.pkey_tbl_len);
      }
      at.port.pkeys[index] = pkey;
      return {};
    });
  });
}

}  // namespace urxe::ctl
