#include "tools/commands/ctl/listing.h"

#include <algorithm>
#include <fstream>

#include "emulator/profile/names.h"

namespace urxe::ctl {
namespace {

std::string Named(pid_t pid) {
  std::string name;
  std::getline(std::ifstream(fmt::format("/proc/{}/comm", pid)), name);
  return pid == 0 ? "? (ended, or in another namespace)" : fmt::format("{} {:?}", pid, name);
}

std::string FaultLine(const run::Faults::Score& score) {
  const char* text = score.fault.text.data();
  if (score.fault.Is(run::FaultType::kOrdering)) return fmt::format("  fault {}\n", text);
  return fmt::format("  fault {} struck {} of {}\n", text, score.strikes, score.matches);
}

// With the counters that are not 0.
std::string PortLine(const run::DeviceState& device, const run::PortState& port, bool any_up) {
  std::string line = fmt::format("  device {}", device.name.data());
  if (device.Ports().size() > 1) line += fmt::format(" port {}", port.number);
  if (device.removed) line += " removed";
  if (any_up && !port.up) line += " down";
  if (device.failures != 0) line += fmt::format(" fatal_errors {}", device.failures.load());
  const run::Totals totals = port.counters.All();
  for (size_t i = 0; i < transport::kCounterNames.size(); ++i) {
    if (totals[i] != 0) line += fmt::format(" {} {}", transport::kCounterNames[i], totals[i]);
  }
  return line + '\n';
}

std::string HostLine(const run::RunState& state, const run::HostState& host, bool here) {
  std::string line =
      fmt::format("  host {}{}{}", host.name.data(), here ? " here" : "", host.dead ? " dead" : "");
  for (const run::HostState& other : state.Hosts()) {
    if (state.outages.AreParted(host.index, other.index))
      line += fmt::format(" parted_from {}", other.name.data());
  }
  return line + '\n';
}

std::string QpLine(const Qp& qp) {
  const registry::QpRecord& record = qp.record;
  const std::string peer =
      record.remote_number == 0 ? "" : fmt::format(" peer {:#x}", record.remote_number);
  return fmt::format("    qp {:#x} {} {} {}{}\n", record.number, qp.device,
                     Name(kabi::QpType{record.type}), Name(kabi::QpState{record.state}), peer);
}

}  // namespace

std::string Listing(const Survey& survey) {
  std::string text = fmt::format("fabric {} port {}\n", survey.place.netdev, survey.place.port);
  for (const Run& run : survey.runs) {
    const run::RunState& state = run.State();
    const run::HostState& host = run.Host();
    const bool any_up = std::ranges::any_of(host.Devices(), [](const run::DeviceState& device) {
      return std::ranges::any_of(device.Ports(), &run::PortState::up);
    });
    text += fmt::format("run {} port {} seed {}\n", Named(run.live.pid), any_up ? "up" : "down",
                        state.faults.Seed());
    for (const run::Faults::Score& score : state.faults.Scores()) text += FaultLine(score);
    for (const run::HostState& each : state.Hosts()) {
      if (state.cluster) text += HostLine(state, each, &each == &host);
    }
    for (const run::DeviceState& device : host.Devices()) {
      for (const run::PortState& port : device.Ports()) text += PortLine(device, port, any_up);
    }
    for (const Process& process : run.processes) {
      text += fmt::format("  process {}{}\n", Named(process.pid),
                          state.outages.IsCutOff(host.index, process.own_pid) ? " cut off" : "");
      for (const Qp& qp : process.qps) text += QpLine(qp);
    }
  }
  return text;
}

}  // namespace urxe::ctl
