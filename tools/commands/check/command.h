// `urxe check`: runs a command, and reports its mistakes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/lib/check/reader.h"
#include "tools/lib/launch/options.h"

namespace urxe::check {

struct CommandOptions {
  std::optional<std::string> json;
  std::optional<std::string> junit;
  Options check;
  launch::RunOptions run;
};

CLI::App* AddCommand(CLI::App& app, CommandOptions& options);
int Run(const CommandOptions& options, const std::vector<std::string>& command);

}  // namespace urxe::check
