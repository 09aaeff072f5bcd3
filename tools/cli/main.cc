#include <algorithm>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "tools/cli/choices.h"
#include "tools/cli/reference.h"
#include "tools/cli/version.h"
#include "tools/commands/audit/command.h"
#include "tools/commands/check/command.h"
#include "tools/commands/cluster/command.h"
#include "tools/commands/cluster/on.h"
#include "tools/commands/crashtest/command.h"
#include "tools/commands/ctl/command.h"
#include "tools/commands/doctor/doctor.h"
#include "tools/commands/env/env.h"
#include "tools/commands/import/command.h"
#include "tools/commands/matrix/command.h"
#include "tools/commands/profile/report.h"
#include "tools/conform/command.h"
#include "tools/lib/launch/init.h"
#include "tools/lib/launch/installation.h"
#include "tools/lib/launch/options.h"
#include "tools/lib/launch/run.h"

namespace urxe::cli {
namespace {

// The innermost that was named.
const CLI::App& Chosen(const CLI::App& app) {
  const CLI::App* chosen = &app;
  while (!chosen->get_subcommands().empty()) chosen = chosen->get_subcommands().front();
  return *chosen;
}

// CLI11 would list every word that it could not place, which is mostly the command.
std::string Unexpected(const CLI::App& app) {
  const std::string word = app.remaining(/*recurse=*/true).front();
  if (word.starts_with('-')) return fmt::format("unknown option {}", word);
  const CLI::App& chosen = Chosen(app);
  if (!chosen.get_subcommands({}).empty()) return fmt::format("unknown command '{}'", word);
  if (!TakesCommand(chosen)) return fmt::format("'{}' is one word too many", word);
  return fmt::format("'{0}' needs -- before it, as in `{1} -- {0}`", word, Spelled(chosen));
}

int Print(const Result<std::string>& text) {
  if (!text) return launch::Fail(text.error().cause);
  if (std::fwrite(text->data(), 1, text->size(), stdout) != text->size() ||
      std::fflush(stdout) != 0)
    return launch::Fail(Cannot("write the output").value().cause);
  return 0;
}

int Main(std::span<char*> arguments) {
  const auto is = [&](size_t index, std::string_view word) {
    return index < arguments.size() && arguments[index] == word;
  };
  if (std::filesystem::path(arguments.front()).filename() == "ssh")
    return cluster::RunOn(arguments.subspan(1), /*as_ssh=*/true);
  if (is(1, "on") && !is(2, "--help") && !is(2, "-h"))
    return cluster::RunOn(arguments.subspan(2), /*as_ssh=*/false);

  // What follows "--" is the command's, and is passed on untouched.
  const auto dashes = std::ranges::find(arguments, std::string_view("--"));
  const std::vector<std::string> command(dashes + (dashes == arguments.end() ? 0 : 1),
                                         arguments.end());

  CLI::App app("An RDMA device in user space.", "urxe");
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", fmt::format("urxe {}", kVersion), "Print the version and exit");
  launch::RunOptions options;
  CLI::App* run =
      app.add_subcommand("run", "Run a command with the device: urxe run [OPTIONS] -- COMMAND...");
  launch::AddRunOptions(*run, options);
  launch::EnvOptions env_options;
  CLI::App* env = app.add_subcommand("env", "Start a run for the caller, and print its variables");
  launch::AddEnvOptions(*env, env_options);
  check::CommandOptions check_options;
  const CLI::App* check = check::AddCommand(app, check_options);
  cluster::Options cluster_options;
  const CLI::App* cluster = cluster::AddCommand(app, cluster_options);
  cluster::AddOnCommand(app);
  matrix::Options matrix_options;
  const CLI::App* matrix = matrix::AddCommand(app, matrix_options);
  audit::Options audit_options;
  const CLI::App* audit = audit::AddCommand(app, audit_options);
  crashtest::Options crashtest_options;
  const CLI::App* crashtest = crashtest::AddCommand(app, crashtest_options);
  conform::CommandOptions conform_options;
  const CLI::App* conform = conform::AddCommand(app, conform_options);
  ctl::Options ctl_options;
  const CLI::App* ctl = ctl::AddCommand(app, ctl_options);
  const CLI::App* demo =
      app.add_subcommand("demo", "Show WRITE, FLUSH and ATOMIC_WRITE between two processes");
  doctor::Options doctor_options;
  CLI::App* doctor = app.add_subcommand("doctor", "Check this machine, and give remedies");
  launch::AddFabricOptions(*doctor, doctor_options.netdev, doctor_options.port);
  doctor->add_option("PROGRAM", doctor_options.programs, "Check too that it gets the device")
      ->type_name("");
  CLI::App* decode = app.add_subcommand("decode", "Print a capture of RoCE as an exchange");
  std::string capture;
  decode->add_option("FILE", capture, "pcap or pcapng, gzipped or not; - for the standard input")
      ->required()
      ->type_name("");
  CLI::App* profiles = app.add_subcommand("profile", "The devices that urxe can be");
  profiles->require_subcommand(0, 1);
  std::string first;
  std::string second;
  const CLI::App* list = profiles->add_subcommand("list", "List the built-in profiles");
  CLI::App* show = profiles->add_subcommand("show", "Print every value of a profile, as a file");
  show->add_option("PROFILE", first, "A name or a file")->required()->type_name("");
  CLI::App* diff = profiles->add_subcommand("diff", "Show where two profiles differ");
  diff->add_option("A", first, "A name or a file")->required()->type_name("");
  diff->add_option("B", second, "Another")->required()->type_name("");
  importer::Options importing;
  const CLI::App* import_listing = importer::AddCommand(*profiles, importing);
  // For the build, and hidden.
  CLI::App* reference = app.add_subcommand("reference")->group("");
  reference->add_option("PART", first)->required()->check(CLI::IsMember({"manual", "completions"}));
  // For the shell's completion, and hidden: urxe choices -- KIND BEFORE
  const CLI::App* choices = app.add_subcommand("choices")->group("");
  const auto see_help = [&](std::string_view cause) {
    if (*env) env::MakeEvalFail(env_options);
    return launch::Fail(fmt::format("{}; see `{} --help`", cause, Spelled(Chosen(app))));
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

  if (*reference) return Print(first == "manual" ? ManualOf(app) : CompletionsOf(app));
  if (*choices && command.size() == 2)
    return Print(fmt::format("{}\n", fmt::join(Choices(command[0], command[1]), "\n")));
  if (*env) {
    if (!command.empty()) return see_help("`urxe env` takes no command, but `urxe run` does");
    const Result<std::string> variables = env::StartEnv(env_options);
    if (!variables) env::MakeEvalFail(env_options);
    return Print(variables);
  }
  if (*doctor) {
    if (!command.empty()) doctor_options.programs.push_back(command.front());
    return doctor::Run(doctor_options);
  }
  if (*ctl) return Print(ctl::Execute(*ctl, ctl_options));
  if (*conform)
    return launch::Exec(conform::CommandLine(launch::Installation::Here().Conform(), arguments));
  if (*decode) return launch::Exec({launch::Installation::Here().Decoder(), capture});
  if (*list) return Print(profile::List());
  if (*show) return Print(profile::Show(first));
  if (*diff) return Print(profile::Diff(first, second));
  if (*import_listing) {
    const Result<> imported = importer::Run(importing);
    return imported ? 0 : launch::Fail(imported.error().cause);
  }
  if (*profiles) return see_help("nothing to do: try `urxe profile list`");

  launch::StepDownIfInit();
  if (*demo)
    return launch::Run({.isolate = true, .explain = true}, {launch::Installation::Here().Demo()});
  if (!*run && !*check && !*cluster && !*matrix && !*audit && !*crashtest)
    return see_help("nothing to do: try `urxe demo` or `urxe run -- COMMAND`");
  if (command.empty()) {
    return launch::Fail(fmt::format(
        "no command to run; give one after --, as in `{} -- ibv_devinfo`", Spelled(Chosen(app))));
  }
  if (*check) return check::Run(check_options, command);
  if (*cluster) return cluster::Run(cluster_options, command);
  if (*matrix) return matrix::Run(matrix_options, command);
  if (*audit) return audit::Run(audit_options, command);
  if (*crashtest) return crashtest::Run(crashtest_options, command);
  return launch::Run(options, command);
}

}  // namespace
}  // namespace urxe::cli

int main(int argc, char** argv) {
  try {
    return urxe::cli::Main({argv, static_cast<size_t>(argc)});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "urxe: %s\n", error.what());
    return urxe::launch::kFailed;
  }
}
