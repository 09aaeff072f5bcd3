#include "tools/watch/findings.h"

#include <algorithm>

namespace urxe::watch {

void Findings::Add(const device::RunState& run) {
  for (const device::DeviceState& device : run.Devices()) {
    opened_device = opened_device || device.usage.opened;
    needed.push_back(device.usage.needed);
    for (size_t kind = 0; kind < left_behind.size(); ++kind)
      left_behind[kind] += std::max<int64_t>(device.usage.left_behind[kind], 0);
  }
  if (run.last_refusal.When() > refused_at) {
    refused_at = run.last_refusal.When();
    last_refusal = run.last_refusal.Get();
  }
}

}  // namespace urxe::watch
