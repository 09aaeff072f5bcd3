// `urxe ctl`: looks at a running fabric, or disturbs it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "emulator/os/result.h"
#include "tools/lib/launch/options.h"

namespace urxe::ctl {

struct Options {
  std::optional<std::string> netdev;
  std::optional<uint16_t> port;
  std::vector<pid_t> pids;  // They choose the runs.
  std::vector<std::string> parties;
  std::vector<std::string> faults;
  std::optional<uint64_t> seed;
  std::string port_state;
  std::optional<std::string> device;  // NAME or NAME:PORT
  std::string host;
  unsigned index = 0;
  uint16_t value = 0;  // A LID or a P_Key.
};

CLI::App* AddCommand(CLI::App& app, Options& options);

// `command` is what AddCommand returned, after parsing. Returns what to print.
Result<std::string> Execute(const CLI::App& command, const Options& options);

}  // namespace urxe::ctl
