#include "tools/commands/ctl/survey.h"

#include <algorithm>

#include "tools/lib/launch/fabric_choice.h"

namespace urxe::ctl {
namespace {

bool IsAbsent(const Result<Survey>& survey) {
  return survey ? survey->runs.empty() : survey.error().error == ECONNREFUSED;
}

Process ProcessOf(const registry::ProcessRecords& holder) {
  Process process{holder.pid, holder.header.pid};
  for (const auto& [node, record] : holder.contents) {
    if (const auto* qp = std::get_if<registry::QpRecord>(&record))
      process.qps.push_back({holder.header.devices[node].data(), *qp});
  }
  return process;
}

Result<Survey> SurveyAt(const fabric::FabricId& place) {
  auto runs = registry::RunsOn(place);
  if (!runs) return Pass(runs);
  Survey survey{place};
  for (registry::LiveRun& run : *runs) survey.runs.push_back({std::move(run)});
  std::ranges::sort(survey.runs, {}, [](const Run& run) { return run.live.pid; });
  return registry::VisitProcesses(place,
                                  [&](const registry::ProcessRecords& holder) {
                                    for (Run& run : survey.runs) {
                                      if (run.State().id == holder.header.run)
                                        run.processes.push_back(ProcessOf(holder));
                                    }
                                  })
      .map([&] { return std::move(survey); });
}

}  // namespace

Result<> Survey::Narrow(const std::vector<pid_t>& pids) {
  const auto has = [](const Run& run, pid_t pid) {
    return run.live.pid == pid || std::ranges::count(run.processes, pid, &Process::pid) != 0;
  };
  for (const pid_t pid : pids) {
    if (std::ranges::none_of(runs, [&](const Run& run) { return has(run, pid); }))
      return Refuse(ESRCH, "the fabric has no process {}; `urxe ctl` lists those it has", pid);
  }
  std::erase_if(runs, [&](const Run& run) {
    return !pids.empty() && std::ranges::none_of(pids, [&](pid_t pid) { return has(run, pid); });
  });
  return {};
}

Result<Survey> TakeSurvey(const std::optional<std::string>& netdev, std::optional<uint16_t> port) {
  const std::optional<fabric::FabricId> outer = launch::OuterFabric();
  if (!port && outer) port = outer->port;
  const fabric::FabricId place{netdev.value_or(outer ? outer->netdev : "lo"),
                               port.value_or(wire::kRoceV2Port)};
  Result<Survey> survey = SurveyAt(place);
  if (IsAbsent(survey) && !port) survey = SurveyAt({place.netdev, launch::PortOfUser()});
  if (IsAbsent(survey))
    survey = SurveyAt({std::string(run::HostState::kEveryInterface), place.port});
  if (!IsAbsent(survey)) return survey;
  return Refuse(
      ENOENT,
      "you have no fabric on UDP port {} of {:?}; name it with --port, which a run has in "
      "URXE_PORT, and --netdev",
      place.port, place.netdev);
}

}  // namespace urxe::ctl
