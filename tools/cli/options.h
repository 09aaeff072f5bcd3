#ifndef URXE_TOOLS_CLI_OPTIONS_H_
#define URXE_TOOLS_CLI_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace urxe::cli {

// The exit status of urxe's own failures, apart from any that a command is likely to have.
inline constexpr int kFailed = 125;

struct RunOptions {
  std::string profile = "full";
  std::string provider = "urxe";
  std::string name = "urxe0";
  std::vector<std::string> added_devices;  // NAME:PROFILE
  std::optional<std::string> netdev;
  std::optional<uint16_t> port;
  bool isolate = false;
  bool explain = false;
};

}  // namespace urxe::cli

#endif  // URXE_TOOLS_CLI_OPTIONS_H_
