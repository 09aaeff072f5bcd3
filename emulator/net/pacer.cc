#include "emulator/net/pacer.h"

#include <algorithm>
#include <utility>

namespace urxe::net {
namespace {

using std::chrono::microseconds;

// The kernel rounds a packet's memory up to a power of two, and adds its own records.
int64_t CostOf(size_t payload_size) { return static_cast<int64_t>(2 * payload_size + 1024); }

// The fixed rate: some 200 MB/s in full packets.
constexpr int64_t kFixedCredit = 128 << 10;
constexpr auto kRefillPeriod = microseconds(250);

}  // namespace

Time Pacer::Reserve(std::optional<uint32_t> range, size_t payload_size, Time now) {
  Receiver& receiver = receivers_[range];
  const int64_t cost = CostOf(payload_size);
  if (receiver.credit <= 0) {
    if (range) transmit_();
    const auto backlog = range ? std::optional(backlogs_.BacklogOf(*range)) : std::nullopt;
    if (range && backlog && backlog->used < backlog->capacity / 4) {
      // The other three quarters are for the credit that many senders may hold at once.
      receiver = {.credit = std::min<int64_t>(backlog->capacity / 64, kFixedCredit)};
      backlogs_.Expect(*range, (receiver.credit / cost + 1) * cost);
    } else {
      // Others may keep the socket full while it is being read.
      const bool read = backlog && backlog->used < std::exchange(receiver.last_used, backlog->used);
      receiver.unread_since = read ? now : std::min(receiver.unread_since, now);
      const Duration waited = now - receiver.unread_since;
      if (range && waited > microseconds(500)) backlogs_.Measure(*range);
      if (backlog && waited < kLongestWait) {
        return now + std::clamp<Duration>(waited / 2, microseconds(20), microseconds(1000));
      }
      if (now < receiver.next_refill_at) return receiver.next_refill_at;
      receiver.credit = kFixedCredit;
      receiver.next_refill_at = now + kRefillPeriod;
    }
  }
  receiver.credit -= cost;
  return now;
}

}  // namespace urxe::net
