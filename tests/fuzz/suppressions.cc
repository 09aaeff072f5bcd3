// Files of suppressions. What they yield is then matched against a finding.
#include "tools/lib/check/suppressions.h"

#include <algorithm>

#include "tests/fuzz/target.h"

namespace urxe::fuzz::suppressions_target {
namespace {

Start Prepare() {
  Start start{
      .longest_input = 512,
      .seeds = {"version = 1\n[[suppress]]\nkind = \"leak\"\nframe = \"ma*\"\nreason = \"r\"\n",
                "version = 1\nsuppress = [{kind = 'dead-key', frame = 'a.c:7'}]\n"},
      .words = {"[[suppress]]", "kind", "frame", "\\\\", "[!", "\xef\xbb\xbf", "\r\n"},
      .goals = {"suppressions", "refusals", "matches"}};
  for (const check::KindInfo& info : check::kKinds) start.words.emplace_back(info.name);
  return start;
}

void Fuzz(Input& input) {
  const auto suppressions = check::ParseSuppressions(input.Rest(), "file");
  if (!suppressions) {
    const std::string& cause = suppressions.error().cause;
    Require(!cause.empty() && std::ranges::count(cause, '\n') == 0, "a refusal is not one line");
    return Count("refusals");
  }
  Count("suppressions", suppressions->size());
  const check::Mistake leak{
      .kind = check::Kind::kLeak,
      .places = {{check::Role::kCreated, {{"main", "src/a.c", 7, "/bin/a", 0x10}}}}};
  for (const check::Suppression& suppression : *suppressions) {
    if (!suppression.Matches(leak)) continue;
    Require(suppression.kind == leak.kind, "a suppression matches another kind");
    Count("matches");
  }
}

const Target kTarget(Prepare, Fuzz);

}  // namespace
}  // namespace urxe::fuzz::suppressions_target
