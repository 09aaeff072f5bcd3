// `urxe doctor`: what works on this machine, and the remedy for what does not.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace urxe::doctor {

struct Options {
  std::optional<std::string> netdev;
  std::optional<uint16_t> port;
  std::vector<std::string> programs;
};

// Prints the findings, and returns the exit status.
int Run(const Options& options);

}  // namespace urxe::doctor
