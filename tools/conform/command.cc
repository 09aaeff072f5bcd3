#include "tools/conform/command.h"

#include <CLI/CLI.hpp>

namespace urxe::conform {

const CLI::App* AddCommand(CLI::App& app, CommandOptions& options) {
  CLI::App* command =
      app.add_subcommand("conform", "Check that an RDMA device keeps the rules of verbs");
  command->add_option("--device", options.device, "The device to check (default: the first)")
      ->type_name("NAME");
  command->add_option("--filter", options.filters, "Only the cases with such a name; repeatable")
      ->type_name("GLOB")
      ->allow_extra_args(false);
  command->add_option("--junit", options.junit, "Write JUnit XML")->type_name("FILE");
  command
      ->add_option("--deviations", options.deviations, "Cases that are known to fail; repeatable")
      ->type_name("FILE")
      ->allow_extra_args(false);
  command->add_option("--timeout", options.timeout, "When a case counts as hung (default: 60)")
      ->type_name("SECONDS");
  command->add_flag("--list", options.list, "Print each case with its rule, and run none");
  command->footer("To check urxe's own device: urxe run -- urxe conform");
  return command;
}

std::vector<std::string> CommandLine(const std::string& program, std::span<char*> arguments) {
  std::vector<std::string> words(arguments.begin(), arguments.end());
  words.front() = program;
  return words;
}

std::optional<CommandOptions> Parse(std::span<char*> arguments) {
  CLI::App app("", "urxe");
  CommandOptions options;
  AddCommand(app, options);
  app.require_subcommand(1);
  try {
    app.parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const CLI::ParseError& error) {
    app.exit(error);
    return std::nullopt;
  }
  return options;
}

}  // namespace urxe::conform
