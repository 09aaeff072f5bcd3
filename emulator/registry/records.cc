#include "emulator/registry/records.h"

#include <sched.h>

namespace urxe::registry {

void RecordSlot::Write(uint32_t node, const Record& record) {
  const uint32_t version = version_.load(std::memory_order_relaxed);
  version_.exchange(version + 1, std::memory_order_acquire);
  node_ = node;
  record_ = record;
  version_.store(version + 2, std::memory_order_release);
}

std::optional<RecordSlot::Content> RecordSlot::Read() {
  constexpr int kAttempts = 100;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const uint32_t version = version_.load(std::memory_order_acquire);
    const Content content{node_, record_};
    // Unlike a load, this cannot move ahead of the copy.
    if (version % 2 == 0 && version_.fetch_add(0, std::memory_order_release) == version)
      return content;
    sched_yield();
  }
  return std::nullopt;
}

}  // namespace urxe::registry
