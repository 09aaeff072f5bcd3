// What `urxe conform` executes.
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <exception>

#include "tools/conform/command.h"
#include "tools/conform/reports.h"
#include "tools/conform/survey.h"
#include "tools/lib/watch/report.h"

namespace urxe::conform {
namespace {

constexpr int kDoesNotConform = 1;
constexpr int kCannotCheck = 125;
constexpr int kLongestTimeout = 24 * 60 * 60;

int Complain(std::string_view cause, int status = kCannotCheck) {
  fmt::print(stderr, "urxe: {}\n", watch::AsText(cause));
  return status;
}

void Print(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

int StatusOf(std::span<const Finding> findings) {
  const auto count = [&](Verdict verdict) {
    return std::ranges::count(findings, verdict, &Finding::Judge);
  };
  if (count(Verdict::kFailed) > 0) return kDoesNotConform;
  if (count(Verdict::kPassed) > 0 || count(Verdict::kSkipped) == 0) return 0;
  return Complain("cases were skipped and none passed; widen --filter, or choose another --device",
                  kDoesNotConform);
}

// Otherwise a filter would turn a broken capability into mere skips.
void AddReportsOfFailedProbes(std::span<const Case> all, std::vector<Case>& chosen) {
  for (const std::string& test : TestsOfFailedProbes()) {
    const auto report = std::ranges::find(all, test, &Case::test);
    if (report != all.end() && std::ranges::count(chosen, test, &Case::test) == 0)
      chosen.push_back(*report);
  }
  std::ranges::stable_sort(chosen, {}, &Case::area);
}

Result<int> Conform(const CommandOptions& options) {
  for (const std::string& file : options.deviations) {
    if (options.junit && watch::IsSameFile(file, *options.junit))
      return Refuse(EINVAL, "--junit would overwrite the deviations {:?}; choose another file",
                    file);
  }
  // Early, so that no run is wasted, and no earlier report is taken for this one.
  auto junit = watch::ReportFile::Create(options.list ? std::nullopt : options.junit);
  if (!junit) return Pass(junit);
  if (!(options.timeout > 0 && options.timeout <= kLongestTimeout))
    return Refuse(EINVAL, "--timeout takes more than 0 seconds, and at most {}", kLongestTimeout);
  auto all = Catalogue();
  if (!all) return Pass(all);
  auto deviations = LoadDeviations(options.deviations, *all);
  if (!deviations) return Pass(deviations);
  auto cases = Select(*all, options.filters);
  if (!cases) return Pass(cases);
  if (options.list) {
    Print(Listing(*cases));
    return 0;
  }

  const Seconds limit(options.timeout);
  auto device = Survey(options.device, limit);
  if (!device) return Pass(device);
  AddReportsOfFailedProbes(*all, *cases);
  Print(fmt::format("Checking {} with {} case{}.\n\n", watch::AsText(*device), cases->size(),
                    cases->size() == 1 ? "" : "s"));
  const std::vector<Finding> findings =
      RunCases(*cases, *deviations, limit, [](const Finding& finding) {
        if (finding.Judge() == Verdict::kFailed) Print(Complaint(finding));
      });
  Print(Summary(findings));
  if (auto written = junit->Write(Junit(findings)); !written) return Pass(written);
  return StatusOf(findings);
}

int Main(std::span<char*> arguments) {
  const std::optional<CommandOptions> options = Parse(arguments);
  if (!options) return kCannotCheck;
  const Result<int> status = Conform(*options);
  if (!status) return Complain(status.error().cause);
  return std::ferror(stdout) == 0 ? *status : Complain("cannot write the output");
}

}  // namespace
}  // namespace urxe::conform

int main(int argc, char** argv) {
  try {
    return urxe::conform::Main({argv, static_cast<size_t>(argc)});
  } catch (const std::exception& error) {
    return urxe::conform::Complain(error.what());
  }
}
