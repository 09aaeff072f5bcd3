#include "tools/cli/options.h"

#include <CLI/CLI.hpp>

#include "tools/cli/fault_spec.h"

namespace urxe::cli {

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
                  "Ours, or the stock rxe provider on the emulated kernel")
      ->check(CLI::IsMember({"urxe", "rxe"}))
      ->type_name("")
      ->capture_default_str();
  command.add_option("--name", options.name, "The device's name")
      ->type_name("NAME")
      ->capture_default_str();
  command.add_option("--add-device", options.added_devices, "A further device; repeatable")
      ->type_name("NAME:PROFILE")
      ->allow_extra_args(false);
  command
      .add_option("--netdev", options.netdev,
                  "The interface whose addresses are the GIDs (default: lo)")
      ->type_name("IFACE");
  auto* port =
      command.add_option("--port", options.port, "The UDP port of the fabric (default: 4791)")
          ->check(CLI::Range(1, 65535).description(""))
          ->type_name("N");
  command.add_flag("--isolate", options.isolate, "A private fabric on a free port")->excludes(port);
  command.add_option("--fault", options.faults, "Make a verb or a work request fail; repeatable")
      ->check([](const std::string& spec) {
        const auto fault = ParseFault(spec);
        return fault ? "" : fault.error().cause;
      })
      ->type_name("VERB=ERRNO|completion=STATUS[:nth=N]")
      ->allow_extra_args(false);
  command.add_flag("--explain", options.explain,
                   "Print the cause of each refused verb and error completion");
}

}  // namespace urxe::cli
