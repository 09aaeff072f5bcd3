#include "tools/commands/matrix/reports.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include <fmt/format.h>

#include "tools/lib/watch/junit.h"
#include "tools/lib/watch/report.h"
#include "tools/lib/watch/signals.h"

namespace urxe::matrix {
namespace {

using nlohmann::ordered_json;
using watch::AsText;

constexpr int kJsonVersion = 1;

std::string Output(const Trial& trial) { return AsText(trial.output_tail, "\n\t"); }

// Empty unless a failure was declared.
std::string Expectation(const Trial& trial) {
  if (!trial.expected_failure || trial.outcome == Outcome::kUnfinished) return "";
  if (!trial.MetDevice()) return "UNEXPECTED, the device was not the cause";
  const std::string& reason = *trial.expected_failure;
  return (trial.Failed() ? "expected" : "UNEXPECTED, it was declared to fail") +
         (reason.empty() ? "" : ": " + AsText(reason));
}

std::string Joined(std::vector<std::string> parts, std::string_view separator) {
  std::erase(parts, "");
  return fmt::to_string(fmt::join(parts, separator));
}

std::string Counted(size_t count, std::string_view one, std::string_view many) {
  return count == 0 ? "" : fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string Notes(const Trial& trial) {
  const bool idle = trial.outcome == Outcome::kPassed && !trial.findings.created_objects;
  return Joined({trial.Ending(), trial.provider != "urxe" ? trial.provider + " provider" : "",
                 idle ? "only queried the device" : "",
                 Counted(trial.verdict.mistakes.size(), "finding", "findings"),
                 Counted(trial.leftovers, "process left running", "processes left running"),
                 Expectation(trial)},
                "; ");
}

std::string Summary(const std::vector<Trial>& trials) {
  using enum Outcome;
  std::vector<std::string> outcomes;
  for (const Outcome outcome : {kPassed, kFailed, kCrashed, kHung, kUnfinished}) {
    const size_t count = std::ranges::count(trials, outcome, &Trial::outcome);
    outcomes.push_back(Counted(count, Name(outcome), Name(outcome)));
  }
  size_t expected = 0;
  size_t failures = 0;
  size_t passes = 0;
  for (const Trial& trial : trials) {
    if (trial.Failed()) ++(trial.AsExpected() ? expected : failures);
    if (trial.outcome == kPassed && trial.expected_failure) ++passes;
  }
  return Joined({Joined(outcomes, ", "),
                 Joined({Counted(failures, "unexpected failure", "unexpected failures"),
                         Counted(passes, "unexpected pass", "unexpected passes"),
                         Counted(expected, "expected failure", "expected failures")},
                        ", ")},
                "; ");
}

ordered_json TextOrNull(std::string_view text) {
  return text.empty() ? ordered_json() : ordered_json(AsText(text));
}

// The element that marks a test case that did not simply pass, or null.
const char* Verdict(const Trial& trial) {
  if (trial.outcome == Outcome::kUnfinished) return "error";
  if (!trial.AsExpected()) return "failure";
  return trial.Failed() ? "skipped" : nullptr;
}

watch::JunitCase AsTestCase(const Trial& trial, const std::string& program) {
  const std::string message =
      fmt::format("{}: {}", Name(trial.outcome),
                  Joined({Notes(trial), trial.Failed() ? Joined(trial.Causes(), "; ") : ""}, "; "));
  return {.classname = program,
          .name = trial.name,
          .seconds = trial.time.count(),
          .verdict = Verdict(trial),
          .type = std::string(trial.AsExpected() ? "" : Name(trial.outcome)),
          .message = message,
          .details = message,
          .output = trial.output_tail};
}

}  // namespace

std::string Table(const std::vector<Trial>& trials) {
  size_t names = 3;
  size_t outcomes = Name(Outcome::kCrashed).size();
  for (const Trial& trial : trials) {
    names = std::max(names, AsText(trial.name).size());
    outcomes = std::max(outcomes, Name(trial.outcome).size());
  }
  const auto row = [&](std::string_view name, std::string_view outcome, std::string_view time,
                       std::string_view notes) {
    return fmt::format("{:{}}  {:{}}  {:>8}{}{}\n", name, names, outcome, outcomes, time,
                       notes.empty() ? "" : "  ", notes);
  };
  std::string table = row("RUN", "RESULT", "TIME", "NOTES");
  for (const Trial& trial : trials) {
    table += row(AsText(trial.name), Name(trial.outcome),
                 trial.started ? fmt::format("{:.2f} s", trial.time.count()) : "", Notes(trial));
    if (trial.Failed()) table += fmt::format("    {}\n", Joined(trial.Causes(), "\n    "));
  }
  return fmt::format("{}\n{}.\nThe output of each run is in {}/.\n", table, Summary(trials),
                     AsText(std::filesystem::path(trials.front().log).parent_path().native()));
}

std::string Json(const std::vector<Trial>& trials, const std::vector<std::string>& command) {
  ordered_json runs = ordered_json::array();
  for (const Trial& trial : trials) {
    runs.push_back({
        {"name", AsText(trial.name)},
        {"provider", trial.provider},
        {"result", Name(trial.outcome)},
        {"ok", trial.AsExpected()},
        {"expected_failure", trial.expected_failure.has_value()},
        {"reason", TextOrNull(trial.expected_failure.value_or(""))},
        {"exit_status", trial.exit_status ? ordered_json(*trial.exit_status) : ordered_json()},
        {"signal", TextOrNull(trial.signal ? watch::SignalName(*trial.signal) : "")},
        {"seconds", std::round(trial.time.count() * 1000) / 1000},
        {"opened_device", trial.findings.opened_device},
        {"clue", TextOrNull(trial.findings.clue.text)},
        {"last_refusal", TextOrNull(trial.findings.last_refusal.text)},
        {"processes_left", trial.leftovers},
        {"log", TextOrNull(trial.started ? trial.log : "")},
        {"output", Output(trial)},
    });
    trial.verdict.AddTo(runs.back());
  }
  const ordered_json report{{"version", kJsonVersion},
                            {"command", watch::AsTexts(command)},
                            {"ok", std::ranges::all_of(trials, &Trial::AsExpected)},
                            {"runs", runs}};
  return report.dump(2) + '\n';
}

std::string Junit(const std::vector<Trial>& trials, const std::vector<std::string>& command) {
  watch::JunitSuite suite{"urxe matrix -- " + Joined(command, " ")};
  const std::string program = std::filesystem::path(command.front()).filename();
  for (const Trial& trial : trials) suite.cases.push_back(AsTestCase(trial, program));
  return watch::Junit({suite});
}

}  // namespace urxe::matrix
