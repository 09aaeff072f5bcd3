// `urxe cluster`: several hosts on this machine.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/lib/launch/options.h"

namespace urxe::cluster {

struct Options {
  launch::RunOptions run;
  std::optional<unsigned> hosts;
  std::optional<unsigned> nics;
  std::optional<std::string> nodes;
};

CLI::App* AddCommand(CLI::App& app, Options& options);

// Returns only on failure, or else ends as the command has.
int Run(const Options& options, const std::vector<std::string>& command);

}  // namespace urxe::cluster
