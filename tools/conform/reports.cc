#include "tools/conform/reports.h"

#include <array>
#include <map>
#include <sstream>

#include <fmt/core.h>

#include "tools/lib/watch/junit.h"
#include "tools/lib/watch/report.h"

namespace urxe::conform {
namespace {

using watch::AsText;

// By Verdict.
using Counts = std::array<int, 4>;

const char* Heading(const Finding& finding) {
  switch (finding.ending.outcome) {
    case Outcome::kPassed:
      return "PASSED UNEXPECTEDLY";
    case Outcome::kCrashed:
      return "CRASHED";
    case Outcome::kHung:
      return "HUNG";
    default:
      return "FAILED";
  }
}

std::string Details(const Finding& finding) {
  const auto& [which, deviation, ending] = finding;
  std::string text =
      fmt::format("Rule:   {}\nSource: {}\n", which->rule.text, which->rule.source.text);
  if (deviation != nullptr) {
    text += fmt::format("Known:  {}: {}\n", deviation->origin, deviation->reason);
    if (ending.outcome == Outcome::kPassed) text += "It passes now, so take it out of that file.\n";
  }
  if (!ending.cause.empty()) text += fmt::format("End:    {}\n", ending.cause);
  return text;
}

std::string Indented(const std::string& text) {
  std::string indented;
  std::istringstream lines(AsText(text, "\n\t"));
  for (std::string line; std::getline(lines, line);) {
    if (!line.empty()) indented += "    " + line + "\n";
  }
  return indented;
}

watch::JunitCase AsTestCase(const Finding& finding) {
  const Case& which = *finding.which;
  const size_t dot = which.name.rfind('.');
  watch::JunitCase test = {.classname = which.name.substr(0, dot),
                           .name = which.name.substr(dot + 1),
                           .seconds = finding.ending.time.count(),
                           .details = Details(finding),
                           .output = finding.ending.output};
  switch (finding.Judge()) {
    case Verdict::kPassed:
      break;
    case Verdict::kFailed:
      test.verdict = "failure";
      test.type = Heading(finding);
      test.message = fmt::format("{} [{}]", which.rule.text, which.rule.source.text);
      break;
    case Verdict::kKnown:
      test.verdict = "skipped";
      test.message = "known deviation: " + finding.deviation->reason;
      break;
    case Verdict::kSkipped:
      test.verdict = "skipped";
      test.message = finding.ending.cause;
      break;
  }
  return test;
}

}  // namespace

std::string Listing(std::span<const Case> cases) {
  std::string text;
  for (const Case& one : cases)
    text += fmt::format("{}\t{}\t{}\n", one.name, one.rule.text, one.rule.source.text);
  return text;
}

std::string Complaint(const Finding& finding) {
  return fmt::format("{} {}\n{}\n", Heading(finding), finding.which->name,
                     Indented(Details(finding) + finding.ending.output));
}

std::string Summary(std::span<const Finding> findings) {
  std::map<std::string, Counts> areas;
  std::map<std::string, int> skips;
  Counts all = {};
  for (const Finding& finding : findings) {
    const Verdict verdict = finding.Judge();
    ++areas[finding.which->area][static_cast<size_t>(verdict)];
    ++all[static_cast<size_t>(verdict)];
    if (verdict == Verdict::kSkipped) ++skips[finding.ending.cause];
  }
  const auto row = [](std::string_view area, const auto& cells) {
    return fmt::format("{:14}{:>8}{:>8}{:>8}{:>9}\n", area, cells[0], cells[1], cells[2], cells[3]);
  };
  std::string text = row("AREA", std::array{"PASSED", "FAILED", "KNOWN", "SKIPPED"});
  for (const auto& [area, counts] : areas) text += row(area, counts);
  if (!skips.empty()) text += "\nSkipped because\n";
  for (const auto& [reason, count] : skips)
    text += fmt::format("{:6}  {}\n", count, AsText(reason));
  return fmt::format("{}\n{} passed, {} failed, {} known to fail, {} skipped.\n", text, all[0],
                     all[1], all[2], all[3]);
}

std::string Junit(std::span<const Finding> findings) {
  std::vector<watch::JunitSuite> suites;
  for (const Finding& finding : findings) {
    const std::string& area = finding.which->area;
    if (suites.empty() || suites.back().name != area) suites.push_back({area});
    suites.back().cases.push_back(AsTestCase(finding));
  }
  return watch::Junit(suites);
}

}  // namespace urxe::conform
