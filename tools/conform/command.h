// The command line. `urxe` checks it, and hands it to the suite, which is a program of its own.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace urxe::conform {

struct CommandOptions {
  std::optional<std::string> device;
  std::vector<std::string> filters;
  std::optional<std::string> junit;
  std::vector<std::string> deviations;
  double timeout = 60;  // Seconds.
  bool list = false;
};

const CLI::App* AddCommand(CLI::App& app, CommandOptions& options);

// What executes the suite at `program`, given the arguments of `urxe`.
std::vector<std::string> CommandLine(const std::string& program, std::span<char*> arguments);

// Reads that again. Empty if it has printed help or a complaint instead.
std::optional<CommandOptions> Parse(std::span<char*> arguments);

}  // namespace urxe::conform
