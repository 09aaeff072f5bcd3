#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "emulator/os/shard.h"
#include "emulator/transport/counter.h"

namespace urxe::run {

// Indexed by transport::Counter.
using Totals = std::array<uint64_t, transport::kCounters>;

// A port's. They outlive the processes that counted.
class Counters {
 public:
  // Processes and their shards mostly count on different stripes, and so on different cache lines.
  void Add(transport::Counter counter, size_t stripe, uint64_t amount = 1) {
    constexpr size_t kShardStride = 7;
    stripe += kShardStride * held_shard;
    stripes_[stripe % stripes_.size()].values[static_cast<size_t>(counter)].fetch_add(
        amount, std::memory_order_relaxed);
  }
  uint64_t Total(transport::Counter counter) const {
    uint64_t total = 0;
    for (const Stripe& stripe : stripes_) total += stripe.values[static_cast<size_t>(counter)];
    return total;
  }
  Totals All() const {
    Totals totals{};
    for (size_t i = 0; i < totals.size(); ++i)
      totals[i] = Total(static_cast<transport::Counter>(i));
    return totals;
  }

 private:
  struct alignas(64) Stripe {
    std::array<std::atomic<uint64_t>, transport::kCounters> values;
  };
  std::array<Stripe, 16> stripes_;
};

inline void Accumulate(Totals& sum, const Totals& more) {
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += more[i];
}

}  // namespace urxe::run
