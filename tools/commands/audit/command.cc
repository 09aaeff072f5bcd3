#include "tools/commands/audit/command.h"

#include <sys/wait.h>

#include <CLI/CLI.hpp>

#include "tools/commands/audit/reports.h"
#include "tools/lib/launch/run.h"
#include "tools/lib/watch/report.h"
#include "tools/lib/watch/signals.h"
#include "tools/lib/watch/watched_run.h"

namespace urxe::audit {
namespace {

constexpr int kNothingAudited = 1;

// Returns the wait status to end with.
Result<int> RunAndReport(const Options& options, const std::vector<std::string>& command) {
  auto json = watch::ReportFile::Create(options.json);
  if (!json) return Pass(json);
  auto signals =
      watch::Signals::Take({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM});
  if (!signals) return Pass(signals);
  auto run = watch::WatchedRun::Start(options.run, command, [&] { signals->GiveBack(); });
  if (!run) return Pass(run);
  const int status = run->Await(*signals);
  if (run->NeverExecuted()) return status;

  const watch::Findings findings = run->Gather();
  auto assessment = Assess(findings.needed);
  if (!assessment) return Pass(assessment);
  const Audit audit{command, status, findings, *assessment};
  // Nobody may be reading any more, which is not to change the status.
  std::signal(SIGPIPE, SIG_IGN);
  std::fputs(Text(audit).c_str(), stderr);
  const bool idle = status == 0 && !findings.opened_device;
  return json->Write(Json(audit)).map([&] {
    return idle ? W_EXITCODE(kNothingAudited, 0) : status;
  });
}

}  // namespace

CLI::App* AddCommand(CLI::App& app, Options& options) {
  CLI::App* command = app.add_subcommand(
      "audit", "Report what a command needs of a device: urxe audit [OPTIONS] -- COMMAND...");
  command->add_option("--json", options.json, "Write the report in JSON too")->type_name("FILE");
  launch::AddRunOptions(*command, options.run);
  return command;
}

int Run(const Options& options, const std::vector<std::string>& command) {
  const Result<int> status = RunAndReport(options, command);
  if (!status) return launch::Fail(status.error().cause);
  if (WIFSIGNALED(*status)) watch::DieOf(WTERMSIG(*status));
  return WEXITSTATUS(*status);
}

}  // namespace urxe::audit
