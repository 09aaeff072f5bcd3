#include "tools/commands/matrix/command.h"

#include <algorithm>
#include <cerrno>

#include <CLI/CLI.hpp>

#include "tools/commands/matrix/plan.h"
#include "tools/commands/matrix/reports.h"
#include "tools/commands/matrix/runner.h"
#include "tools/lib/launch/run.h"
#include "tools/lib/watch/descendants.h"

namespace urxe::matrix {
namespace {

constexpr int kUnexpected = 1;

Result<int> RunAll(const Options& options, const std::vector<std::string>& command) {
  // First, so that no run is wasted, and no earlier report is taken for this one.
  auto junit = watch::ReportFile::Create(options.junit);
  if (!junit) return Pass(junit);
  auto json = watch::ReportFile::Create(options.json);
  if (!json) return Pass(json);
  if (!(options.timeout > 0))
    return Refuse(EINVAL, "--timeout {} leaves no time; give more than 0 seconds", options.timeout);
  auto trials = Plan(options);
  if (!trials) return Pass(trials);
  auto reader = check::Reader::Create(options.check);
  if (!reader) return Pass(reader);
  watch::AdoptDescendants();
  auto signals = watch::Signals::Take({SIGHUP, SIGINT, SIGQUIT, SIGTERM});
  if (!signals) return Pass(signals);

  Progress progress(trials->size());
  Runner runner(options, command, *signals, progress, *reader);
  Result<> carried_out;
  for (Trial& trial : *trials) {
    if (runner.Interruption()) break;
    const Result<bool> executed = runner.Run(trial);
    const bool first = &trial == &trials->front();
    if (!executed) {
      progress.Erase();
      carried_out = tl::unexpected(executed.error());
      if (first) return Pass(carried_out);
      break;
    }
    if (!*executed && first) {
      progress.Erase();
      fmt::print(stderr, "{}", trial.output_tail);
      return trial.exit_status.value_or(launch::kFailed);
    }
    progress.Ended(trial);
  }

  std::array results{carried_out, junit->Write(Junit(*trials, command)),
                     json->Write(Json(*trials, command))};
  fmt::print("{}", Table(*trials));
  std::fflush(stdout);
  if (const std::optional<int> signal = runner.Interruption()) watch::DieOf(*signal);
  for (Result<>& result : results) {
    if (!result) return Pass(result);
  }
  return std::ranges::all_of(*trials, &Trial::AsExpected) ? 0 : kUnexpected;
}

}  // namespace

CLI::App* AddCommand(CLI::App& app, Options& options) {
  CLI::App* command = app.add_subcommand(
      "matrix", "Run a command on many devices: urxe matrix [OPTIONS] -- COMMAND...");
  launch::AddRunOptions(*command, options.run);
  for (const char* ours : {"--profile", "--port", "--isolate"})
    command->remove_option(command->get_option(ours));
  command
      ->add_option("--profile", options.profiles,
                   "A device to run on; repeatable (default: every built-in)")
      ->type_name("NAME|FILE")
      ->allow_extra_args(false);
  command->add_flag("--without-each", options.without_each,
                    "Instead, run once without each capability of the profile (default: full)");
  command
      ->add_option("--expect-failure", options.expected_failures,
                   "These runs must not pass; repeatable")
      ->type_name("RUN,...[=REASON]")
      ->allow_extra_args(false);
  command->add_flag("--no-check", options.no_check,
                    "Do not look for mistakes as `urxe check` does");
  check::AddOptions(*command, options.check);
  command->add_option("--timeout", options.timeout, "The time limit of each run")
      ->type_name("SECONDS")
      ->capture_default_str();
  command->add_option("--logs", options.logs, "Where to keep the output of each run")
      ->type_name("DIR")
      ->capture_default_str();
  command->add_option("--junit", options.junit, "Write a report in JUnit XML")->type_name("FILE");
  command->add_option("--json", options.json, "Write a report in JSON")->type_name("FILE");
  return command;
}

int Run(const Options& options, const std::vector<std::string>& command) {
  const Result<int> status = RunAll(options, command);
  return status ? *status : launch::Fail(status.error().cause);
}

}  // namespace urxe::matrix
