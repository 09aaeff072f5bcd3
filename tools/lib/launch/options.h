#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "emulator/profile/profile.h"

namespace CLI {  // NOLINT(readability-identifier-naming): it is CLI11's.
class App;
class Option;
}  // namespace CLI

namespace urxe::launch {

// The exit status of urxe's own failures, apart from any that a command is likely to have.
inline constexpr int kFailed = 125;

struct RunOptions {
  // A name or a file. Without one, the first device is like the outer run's first, or else full.
  std::optional<std::string> profile;
  std::vector<std::string> without;
  std::vector<std::string> assignments;  // KEY=VALUE
  // Takes the place of those three.
  std::optional<Profile> loaded;
  std::string provider = "urxe";
  std::string name = "urxe0";
  std::vector<std::string> added_devices;  // NAME:PROFILE[@IFACE]
  std::optional<std::string> netdev;
  std::optional<uint16_t> port;
  // Without any, those of the outer run, and its seed.
  std::vector<std::string> faults;
  std::optional<uint64_t> seed;
  // Without these, the outer run's.
  std::optional<std::string> pcap;
  std::optional<std::string> link;
  std::optional<bool> check;
  bool isolate = false;
  bool explain = false;
  bool mount = false;
  // The process that the run lasts for, if not the one that prepares it.
  std::optional<pid_t> owner;
};

struct EnvOptions {
  RunOptions run;
  std::string format = "sh";
};

// --netdev and --port; returns the latter.
CLI::Option* AddFabricOptions(CLI::App& command, std::optional<std::string>& netdev,
                              std::optional<uint16_t>& port);
void AddSeedOption(CLI::App& command, std::optional<uint64_t>& seed);
void AddRunOptions(CLI::App& command, RunOptions& options);
void AddEnvOptions(CLI::App& command, EnvOptions& options);

}  // namespace urxe::launch
