#include "tools/lib/launch/options.h"

#include <CLI/CLI.hpp>

#include "emulator/run/host_state.h"
#include "tools/lib/launch/fault_spec.h"
#include "tools/lib/text/words.h"

namespace urxe::launch {

CLI::Option* AddFabricOptions(CLI::App& command, std::optional<std::string>& netdev,
                              std::optional<uint16_t>& port) {
  command
      .add_option("--netdev", netdev, "The interface whose addresses are the GIDs (default: lo)")
      ->type_name("IFACE");
  return command.add_option("--port", port, "The UDP port of the fabric (default: 4791)")
      ->check(CLI::Range(1, 65535).description(""))
      ->type_name("N");
}

void AddSeedOption(CLI::App& command, std::optional<uint64_t>& seed) {
  command.add_option("--seed", seed, "Repeat the random decisions of an earlier run")
      ->check([](const std::string& text) {
        return text::ParseNumber(text) ? "" : "it must be a number from 0 to 2^64 - 1";
      })
      ->type_name("N");
}

void AddRunOptions(CLI::App& command, RunOptions& options) {
  command
      .add_option("--profile", options.profile,
                  "The device to be; see `urxe profile list` (default: full)")
      ->type_name("NAME|FILE");
  command.add_option("--without", options.without, "Take capabilities away; repeatable")
      ->type_name("CAP[,CAP]")
      ->allow_extra_args(false);
  command.add_option("--set", options.assignments, "Change a key of the profile; repeatable")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  command
      .add_option("--provider", options.provider,
                  "Ours, or a stock provider on the emulated kernel")
      ->check(CLI::IsMember(
          std::vector<std::string>(run::kProviderNames.begin(), run::kProviderNames.end())))
      ->type_name("")
      ->capture_default_str();
  command.add_option("--name", options.name, "The device's name")
      ->type_name("NAME")
      ->capture_default_str();
  command
      .add_option("--add-device", options.added_devices,
                  "A further device, on its own interface with @IFACE; repeatable")
      ->type_name("NAME:PROFILE")
      ->allow_extra_args(false);
  CLI::Option* port = AddFabricOptions(command, options.netdev, options.port);
  command.add_flag("--isolate", options.isolate, "A private fabric on a free port")->excludes(port);
  command.add_option("--link", options.link, "How packets travel within a fabric (default: udp)")
      ->check(CLI::IsMember({"udp", "shm"}))
      ->type_name("");
  command
      .add_option("--fault", options.faults,
                  "As in drop=0.05, delay=5ms, ordering or ibv_reg_mr=ENOMEM:nth=3; repeatable")
      ->check([](const std::string& spec) {
        const auto faults = ParseFaults(spec);
        return faults ? "" : faults.error().cause;
      })
      ->type_name("SPEC")
      ->allow_extra_args(false);
  AddSeedOption(command, options.seed);
  command.add_option("--pcap", options.pcap, "Capture the packets of all the run's processes")
      ->type_name("FILE");
  command.add_flag("--explain", options.explain,
                   "Print the cause of each refused verb and error completion");
  command.add_flag(
      "--mount", options.mount,
      "Mount the device in /sys and /dev, for programs that make their own system calls");
}

void AddEnvOptions(CLI::App& command, EnvOptions& options) {
  command.add_option("--format", options.format, "Commands for eval, or NAME=VALUE lines")
      ->check(CLI::IsMember({"sh", "plain"}))
      ->type_name("")
      ->capture_default_str();
  command
      .add_option("--owner", options.run.owner,
                  "The process that the run lasts for (default: the caller)")
      ->check(CLI::Range(1, INT32_MAX).description(""))
      ->type_name("PID");
  AddRunOptions(command, options.run);
  command.remove_option(command.get_option("--mount"));
}

}  // namespace urxe::launch
