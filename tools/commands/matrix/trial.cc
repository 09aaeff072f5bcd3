#include "tools/commands/matrix/trial.h"

#include <sys/wait.h>

#include <algorithm>
#include <array>

#include "tools/lib/watch/report.h"
#include "tools/lib/watch/signals.h"

namespace urxe::matrix {
namespace {

// A shell gives 128 + N for a command that died of signal N. Scripts send SIGTERM and its like on
// purpose, and most other such statuses come from exit(-errno).
constexpr int kShellSignalBase = 128;
constexpr std::array kCrashes{SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGKILL, SIGSEGV, SIGSYS};

}  // namespace

std::string_view Name(Outcome outcome) {
  constexpr std::array kNames{"passed", "failed", "crashed", "hung", "unfinished"};
  return kNames[static_cast<size_t>(outcome)];
}

void Trial::Judge(int status) {
  if (WIFSIGNALED(status)) {
    signal = WTERMSIG(status);
  } else {
    exit_status = WEXITSTATUS(status);
    const auto* crash = std::ranges::find(kCrashes, *exit_status - kShellSignalBase);
    if (crash != kCrashes.end()) signal = *crash;
  }
  const bool passed = exit_status == 0 && findings.opened_device && !verdict.Failed();
  outcome = passed ? Outcome::kPassed : signal ? Outcome::kCrashed : Outcome::kFailed;
}

std::string Trial::Ending() const {
  if (outcome == Outcome::kPassed) return "";
  if (signal && exit_status)
    return fmt::format("{} (exit status {})", watch::SignalName(*signal), *exit_status);
  if (signal) return watch::SignalName(*signal);
  if (exit_status) return fmt::format("exit status {}", *exit_status);
  if (outcome == Outcome::kHung) return "stopped at the time limit";
  return started ? "interrupted" : "not started";
}

std::vector<std::string> Trial::Causes() const {
  std::vector<std::string> causes;
  if (exit_status != 0 || verdict.mistakes.empty()) causes.push_back(Clue());
  if (verdict.mistakes.empty()) return causes;
  const check::Mistake& first = verdict.mistakes.front();
  causes.push_back(
      first.Headline() +
      (first.places.empty() ? "" : " at " + watch::AsText(first.places[0].frames[0].Text())));
  return causes;
}

std::string Trial::Clue() const {
  const run::Refusals::Line& clue = findings.clue;
  if (!clue.text.empty())
    return watch::AsText(clue.text) + (clue.outlasted ? " [the program went on after this]" : "");
  if (findings.opened_device) return "the device refused nothing";
  return "the command never opened the device, so nothing was tested; `urxe doctor PROGRAM` may "
         "say why";
}

}  // namespace urxe::matrix
