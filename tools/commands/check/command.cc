#include "tools/commands/check/command.h"

#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <span>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "tools/lib/launch/run.h"
#include "tools/lib/watch/junit.h"
#include "tools/lib/watch/report.h"
#include "tools/lib/watch/signals.h"
#include "tools/lib/watch/watched_run.h"

namespace urxe::check {
namespace {

using nlohmann::ordered_json;

constexpr int kFound = 1;
constexpr int kJsonVersion = 1;

std::string Ending(int status) {
  return WIFSIGNALED(status) ? watch::SignalName(WTERMSIG(status))
                             : fmt::format("exit status {}", WEXITSTATUS(status));
}

// Prints each finding once: while the command still runs, since it may never end.
class Printer {
 public:
  void Show(const std::vector<Mistake>& mistakes) {
    for (const Mistake& mistake : mistakes) {
      if (shown_.emplace(mistake.Identity(), mistake.count).second) Print(mistake.Text());
    }
  }

  void Finish(const Verdict& verdict, int status, bool opened_device) {
    Show(verdict.mistakes);
    // The reports have them all.
    constexpr size_t kMostNotes = 20;
    for (const Mistake& leak :
         std::span(verdict.leaks).first(std::min(verdict.leaks.size(), kMostNotes)))
      Print(fmt::format("urxe check: note: {}{}\n", leak.Headline(),
                        leak.places.empty() ? "" : "; created at " + leak.places[0].Text()));
    for (const Mistake& mistake : verdict.mistakes) {
      if (shown_[mistake.Identity()] == mistake.count) continue;
      Print(fmt::format(
          "urxe check: {}: the one above{} came {} times in all\n", InfoOf(mistake.kind).name,
          mistake.places.empty() ? "" : " at " + watch::AsText(mistake.places[0].frames[0].Text()),
          mistake.count));
    }
    Print(fmt::format("urxe check: {}{}\n",
                      opened_device || verdict.Failed()
                          ? verdict.Summary()
                          : "the command never opened the device, so nothing was checked",
                      status != 0 ? "; the command ended with " + Ending(status) : ""));
  }

 private:
  static void Print(const std::string& text) { std::fputs(text.c_str(), stderr); }

  std::map<std::string, uint64_t> shown_;
};

std::string Json(const Verdict& verdict, const std::vector<std::string>& command, int status,
                 bool opened_device) {
  ordered_json report{
      {"version", kJsonVersion},
      {"command", watch::AsTexts(command)},
      {"ok", status == 0 && !verdict.Failed()},
      {"exit_status", WIFEXITED(status) ? ordered_json(WEXITSTATUS(status)) : ordered_json()},
      {"signal",
       WIFSIGNALED(status) ? ordered_json(watch::SignalName(WTERMSIG(status))) : ordered_json()},
      {"opened_device", opened_device}};
  verdict.AddTo(report);
  return report.dump(2) + '\n';
}

// One case for the command, and one for each finding.
std::string Junit(const Verdict& verdict, const std::vector<std::string>& command, int status) {
  const std::string program = std::filesystem::path(command.front()).filename();
  watch::JunitSuite suite{fmt::format("urxe check -- {}", fmt::join(command, " "))};
  watch::JunitCase whole{.classname = program, .name = "command"};
  if (status != 0 || verdict.dropped != 0) {
    whole.verdict = "failure";
    whole.message = status != 0 ? Ending(status) : verdict.Summary();
  }
  for (const Mistake& leak : verdict.leaks) whole.output += leak.Text();
  suite.cases.push_back(whole);
  for (const auto* list : {&verdict.mistakes, &verdict.set_aside}) {
    for (const Mistake& mistake : *list) {
      const std::string kind(InfoOf(mistake.kind).name);
      suite.cases.push_back({.classname = program,
                             .name = mistake.places.empty()
                                         ? kind
                                         : fmt::format("{} at {}", kind, mistake.places[0].Text()),
                             .verdict = list == &verdict.mistakes ? "failure" : "skipped",
                             .type = kind,
                             .message = mistake.Headline(),
                             .details = mistake.Text()});
    }
  }
  return watch::Junit({suite});
}

// Returns the wait status to end with.
Result<int> RunAndReport(const CommandOptions& options, const std::vector<std::string>& command) {
  // First, so that no earlier report is taken for this one.
  auto json = watch::ReportFile::Create(options.json);
  if (!json) return Pass(json);
  auto junit = watch::ReportFile::Create(options.junit);
  if (!junit) return Pass(junit);
  auto reader = Reader::Create(options.check);
  if (!reader) return Pass(reader);
  auto signals =
      watch::Signals::Take({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM});
  if (!signals) return Pass(signals);
  launch::RunOptions checked = options.run;
  checked.check = true;
  auto run = watch::WatchedRun::Start(checked, command, [&] { signals->GiveBack(); });
  if (!run) return Pass(run);
  // Nobody may be reading any more, which is not to change the status.
  std::signal(SIGPIPE, SIG_IGN);

  Printer printer;
  const int status = run->Await(
      *signals, [&] { printer.Show(reader->Read(*run->Log(), /*over=*/false).mistakes); });
  if (run->NeverExecuted()) return status;
  const Verdict verdict = reader->Read(*run->Log(), /*over=*/true);
  const bool opened_device = run->Gather().opened_device;
  printer.Finish(verdict, status, opened_device);
  // A shell ends its script at Ctrl-C only if the command dies of it.
  const bool interrupted = WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
  return json->Write(Json(verdict, command, status, opened_device))
      .and_then([&] { return junit->Write(Junit(verdict, command, status)); })
      .map([&] { return verdict.Failed() && !interrupted ? W_EXITCODE(kFound, 0) : status; });
}

}  // namespace

CLI::App* AddCommand(CLI::App& app, CommandOptions& options) {
  CLI::App* command = app.add_subcommand(
      "check", "Find a command's RDMA mistakes: urxe check [OPTIONS] -- COMMAND...");
  command->add_option("--json", options.json, "Write a report in JSON")->type_name("FILE");
  command->add_option("--junit", options.junit, "Write a report in JUnit XML")->type_name("FILE");
  AddOptions(*command, options.check);
  launch::AddRunOptions(*command, options.run);
  return command;
}

int Run(const CommandOptions& options, const std::vector<std::string>& command) {
  const Result<int> status = RunAndReport(options, command);
  if (!status) return launch::Fail(status.error().cause);
  if (WIFSIGNALED(*status)) watch::DieOf(WTERMSIG(*status));
  return WEXITSTATUS(*status);
}

}  // namespace urxe::check
