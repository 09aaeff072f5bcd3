#include <algorithm>
#include <cstdio>
#include <exception>
#include <span>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "tools/cli/init.h"
#include "tools/cli/installation.h"
#include "tools/cli/options.h"
#include "tools/cli/run.h"

namespace urxe::cli {
namespace {

int Fail(std::string_view message) {
  fmt::print(stderr, "urxe: {}\n", message);
  return kFailed;
}

void AddRunOptions(CLI::App& command, RunOptions& options) {
  command.add_option("--profile", options.profile, "The device to be")
      ->type_name("NAME")
      ->capture_default_str();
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
  command.add_flag("--explain", options.explain,
                   "Print the cause of each refused verb and error completion");
}

// CLI11 would list every word that it could not place, which is mostly the command.
std::string Unexpected(const CLI::App& app) {
  const std::string word = app.remaining(/*recurse=*/true).front();
  if (word.starts_with('-')) return fmt::format("unknown option {}", word);
  if (app.got_subcommand("run"))
    return fmt::format("'{}' needs -- before it, as in `urxe run -- {}`", word, word);
  return fmt::format("unknown command '{}'", word);
}

int Main(std::span<char*> arguments) {
  // What follows "--" is the command's, and is passed on untouched.
  const auto dashes = std::ranges::find(arguments, std::string_view("--"));
  const std::vector<std::string> command(dashes + (dashes == arguments.end() ? 0 : 1),
                                         arguments.end());

  CLI::App app("An RDMA device in user space.", "urxe");
  app.require_subcommand(0, 1);
  RunOptions options;
  CLI::App* run =
      app.add_subcommand("run", "Run a command with the device: urxe run [OPTIONS] -- COMMAND...");
  AddRunOptions(*run, options);
  const CLI::App* demo =
      app.add_subcommand("demo", "Show WRITE, FLUSH and ATOMIC_WRITE between two processes");
  const auto see_help = [&](std::string_view cause) {
    return Fail(fmt::format("{}; see `urxe {}--help`", cause, *run ? "run " : ""));
  };
  try {
    app.parse(static_cast<int>(dashes - arguments.begin()), arguments.data());
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ExtrasError&) {
    return see_help(Unexpected(app));
  } catch (const CLI::ParseError& error) {
    return see_help(error.what());
  }

  StepDownIfInit();
  if (*demo) return Run({.isolate = true, .explain = true}, {Installation::Here().Demo()});
  if (!*run) return see_help("nothing to do: try `urxe demo` or `urxe run -- COMMAND`");
  if (command.empty())
    return Fail("no command to run; give one after --, as in `urxe run -- ibv_devinfo`");
  return Run(options, command);
}

}  // namespace
}  // namespace urxe::cli

int main(int argc, char** argv) {
  try {
    return urxe::cli::Main({argv, static_cast<size_t>(argc)});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "urxe: %s\n", error.what());
    return urxe::cli::kFailed;
  }
}
