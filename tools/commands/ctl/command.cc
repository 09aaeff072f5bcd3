#include "tools/commands/ctl/command.h"

#include <CLI/CLI.hpp>

#include "tools/commands/ctl/listing.h"
#include "tools/commands/ctl/orders.h"

namespace urxe::ctl {
namespace {

Result<> Disturb(std::string_view order, const Options& options, const Survey& survey) {
  if (order == "fault") {
    const bool none = options.faults == std::vector<std::string>{"none"};
    return SetFaults(survey, std::span(options.faults).subspan(none ? 1 : 0), options.seed);
  }
  if (order == "partition") return Partition(survey, options.cut_off);
  if (order == "port") return Unplug(survey, options.port_state == "down");
  if (order == "fatal") return FailDevices(survey, options.device);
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
  command->add_subcommand("partition", "Lose every packet from and to some processes")
      ->add_option("PID", options.cut_off, "A process that `urxe ctl` lists")
      ->required()
      ->check(pid)
      ->type_name("");
  command->add_subcommand("heal", "End the partition");
  command->add_subcommand("port", "Pull the cable, or plug it in again")
      ->add_option("STATE", options.port_state)
      ->required()
      ->check(CLI::IsMember({"down", "up"}))
      ->type_name("");
  command->add_subcommand("fatal", "Give the devices a fatal error")
      ->add_option("DEVICE", options.device, "Only the one of this name")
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
