#include "tools/commands/ctl/command.h"

#include <CLI/CLI.hpp>

#include "emulator/run/infiniband.h"
#include "tools/commands/ctl/listing.h"
#include "tools/commands/ctl/orders.h"
#include "tools/lib/text/words.h"

namespace urxe::ctl {
namespace {

Target TargetOf(const std::optional<std::string>& text) {
  const size_t colon = text.value_or("").find(':');
  if (!text || colon == std::string::npos) return {text};
  const uint64_t port = text::ParseNumber(text->substr(colon + 1)).value_or(0);
  return {text->substr(0, colon), std::min<uint64_t>(port, UINT32_MAX)};
}

Result<> Disturb(std::string_view order, const Options& options, const Survey& survey) {
  if (order == "fault") {
    const bool none = options.faults == std::vector<std::string>{"none"};
    return SetFaults(survey, std::span(options.faults).subspan(none ? 1 : 0), options.seed);
  }
  if (order == "partition") return Partition(survey, options.parties);
  if (order == "kill") return KillHost(survey, options.host);
  const Target target = TargetOf(options.device);
  if (order == "port") return Unplug(survey, target, options.port_state == "down");
  if (order == "fatal") return FailDevices(survey, target);
  if (order == "remove" || order == "restore")
    return PullDevices(survey, target, order == "remove");
  if (order == "lid") return SetLid(survey, target, options.value);
  if (order == "pkey") return SetPkey(survey, target, options.index, options.value);
  Heal(survey);
  return {};
}

}  // namespace

CLI::App* AddCommand(CLI::App& app, Options& options) {
  CLI::App* command = app.add_subcommand("ctl", "Look at a running fabric, or disturb it");
  command->require_subcommand(0, 1)->fallthrough();
  launch::AddFabricOptions(*command, options.netdev, options.port);
  const CLI::Validator pid = CLI::Range(1, INT32_MAX).description("");
  command->add_option("--pid", options.pids, "Only the run of this process; repeatable")
      ->check(pid)
      ->type_name("PID")
      ->allow_extra_args(false);

  command->add_subcommand("list", "List the runs, faults, counters, processes and QPs (default)");
  CLI::App* fault = command->add_subcommand("fault", "Replace the faults");
  fault->add_option("SPEC", options.faults, "As for --fault, or none")->required()->type_name("");
  launch::AddSeedOption(*fault, options.seed);
  command->add_subcommand("partition", "Lose every packet of some processes, or between hosts")
      ->add_option("PID", options.parties, "A process that `urxe ctl` lists, or a host")
      ->required()
      ->type_name("");
  command->add_subcommand("heal", "End the partition");
  const auto add_device = [&](CLI::App* order, const char* meaning) {
    return order->add_option("DEVICE", options.device, meaning)->type_name("");
  };
  CLI::App* port = command->add_subcommand("port", "Pull the cable, or plug it in again");
  port->add_option("STATE", options.port_state)
      ->required()
      ->check(CLI::IsMember({"down", "up"}))
      ->type_name("");
  add_device(port, "Only this one; NAME:2 is its second port");
  add_device(command->add_subcommand("fatal", "Give the devices a fatal error"),
             "Only the one of this name");
  add_device(command->add_subcommand("remove", "Take a device out of the host"), "Its name")
      ->required();
  add_device(command->add_subcommand("restore", "Put a removed device back"), "Its name")
      ->required();
  CLI::App* lid = command->add_subcommand("lid", "Give an InfiniBand port another LID");
  add_device(lid, "Its name; NAME:2 is its second port")->required();
  lid->add_option("LID", options.value)
      ->required()
      ->check(CLI::Range(1, run::infiniband::kSubnetManagerLid - 1).description(""))
      ->type_name("");
  CLI::App* pkey =
      command->add_subcommand("pkey", "Set an entry of an InfiniBand port's P_Key table");
  add_device(pkey, "Its name; NAME:2 is its second port")->required();
  pkey->add_option("INDEX", options.index)->required()->type_name("");
  pkey->add_option("PKEY", options.value, "With the top bit for a full member; 0 is none")
      ->required()
      ->type_name("");
  command->add_subcommand("kill", "Cut the power of a host of the cluster")
      ->add_option("HOST", options.host)
      ->required()
      ->type_name("");
  return command;
}

Result<std::string> Execute(const CLI::App& command, const Options& options) {
  auto survey = TakeSurvey(options.netdev, options.port);
  if (!survey) return Pass(survey);
  if (auto narrowed = survey->Narrow(options.pids); !narrowed) return Pass(narrowed);
  if (command.get_subcommands().empty() || command.got_subcommand("list")) return Listing(*survey);
  return TakeCharge(*survey)
      .and_then(
          [&] { return Disturb(command.get_subcommands().front()->get_name(), options, *survey); })
      .map([] { return std::string(); });
}

}  // namespace urxe::ctl
