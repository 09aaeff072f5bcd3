#include "tools/conform/runner.h"

#include <map>

namespace urxe::conform {
namespace {

// Cases run one after the other. But one that takes this long is mostly waiting, for a timer or
// for something that will not come, so the next starts beside it.
constexpr Seconds kHeadStart(0.25);
constexpr size_t kMostAtOnce = 12;

}  // namespace

Verdict Finding::Judge() const {
  if (ending.outcome == Outcome::kSkipped) return Verdict::kSkipped;
  if (ending.outcome != Outcome::kPassed)
    return deviation != nullptr ? Verdict::kKnown : Verdict::kFailed;
  return deviation == nullptr || deviation->intermittent ? Verdict::kPassed : Verdict::kFailed;
}

std::vector<Finding> RunCases(std::span<const Case> cases, std::span<const Deviation> deviations,
                              Seconds limit, const std::function<void(const Finding&)>& ended) {
  std::vector<Finding> findings(cases.size());
  std::map<size_t, Isolated> running;  // By their place in `cases`, so the youngest is last.
  for (size_t next = 0; next < cases.size() || !running.empty();) {
    if (next < cases.size() && running.size() < kMostAtOnce &&
        (running.empty() || running.rbegin()->second.Age() > kHeadStart)) {
      running.try_emplace(
          next, [&] { cases[next].RunHere(); }, limit);
      ++next;
    }
    Isolated::AwaitAny();
    for (auto entry = running.begin(); entry != running.end();) {
      const size_t index = entry->first;
      const std::optional<Ending> ending = entry->second.Poll();
      entry = ending ? running.erase(entry) : std::next(entry);
      if (!ending) continue;
      findings[index] = {&cases[index], DeviationOf(cases[index], deviations), *ending};
      ended(findings[index]);
    }
  }
  return findings;
}

}  // namespace urxe::conform
