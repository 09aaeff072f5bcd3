// `urxe audit`: what a command needs of a device.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/lib/launch/options.h"

namespace urxe::audit {

struct Options {
  launch::RunOptions run;
  std::optional<std::string> json;
};

CLI::App* AddCommand(CLI::App& app, Options& options);

// Ends as the command did: returns its exit status, or dies of its signal. But a command that
// never opened the device cannot succeed.
int Run(const Options& options, const std::vector<std::string>& command);

}  // namespace urxe::audit
