#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "emulator/registry/reader.h"

namespace urxe::ctl {

struct Qp {
  std::string device;
  registry::QpRecord record;
};

// A process that has a device open.
struct Process {
  pid_t pid;      // 0 if it is outside our PID namespace.
  pid_t own_pid;  // In its own PID namespace.
  std::vector<Qp> qps;
};

struct Run {
  run::RunState& State() const { return live.State(); }
  run::HostState& Host() const { return live.Host(); }

  registry::LiveRun live;
  std::vector<Process> processes;
};

struct Survey {
  // Keeps only the runs that these processes are of, or are the commands of.
  Result<> Narrow(const std::vector<pid_t>& pids);

  fabric::FabricId place;
  std::vector<Run> runs;
};

// Of the fabric that `urxe run` would join with these options.
Result<Survey> TakeSurvey(const std::optional<std::string>& netdev, std::optional<uint16_t> port);

}  // namespace urxe::ctl
