#include "tools/lib/watch/findings.h"

#include <algorithm>

namespace urxe::watch {
namespace {

using Line = run::Refusals::Line;

// Prefers the earliest refusal that stopped a process. If processes went on after each, it takes
// the one nearest to the end.
bool IsBetterClue(const Line& line, const Line& other) {
  if (other.text.empty()) return true;
  if (line.outlasted != other.outlasted) return other.outlasted;
  return line.outlasted ? line.when > other.when : line.when < other.when;
}

}  // namespace

void Findings::Add(const run::RunState& run) {
  for (const run::HostState& host : run.Hosts()) {
    for (const run::DeviceState& device : host.Devices()) {
      opened_device = opened_device || device.usage.opened;
      // No work can be done without these.
      created_objects =
          created_objects || device.usage.needed.max_pd != 0 || device.usage.needed.max_cq != 0;
      needed.push_back(device.usage.needed);
      for (size_t kind = 0; kind < left_behind.size(); ++kind)
        left_behind[kind] += std::max<int64_t>(device.usage.left_behind[kind], 0);
    }
  }
  if (const Line last = run.refusals.Last(); last.when > last_refusal.when) last_refusal = last;
  for (const Line& first : run.refusals.Firsts()) {
    if (IsBetterClue(first, clue)) clue = first;
  }
}

}  // namespace urxe::watch
