#include "emulator/net/qpn_allocator.h"

#include <algorithm>
#include <random>
#include <utility>

namespace urxe::net {

void QpnAllocator::AddRange(uint32_t range, Mapping history) {
  history.As<fabric::QpnHistory>().TakeOver();
  histories_[range] = std::move(history);
  ranges_.push_back(range);
}

wire::Qpn QpnAllocator::Take(const std::function<bool(wire::Qpn)>& is_taken) {
  // The oldest of this many is almost never among the half that was used most recently.
  constexpr int kCandidates = 24;
  std::minstd_rand bits(random_());
  std::pair<uint32_t, wire::Qpn> oldest{};
  for (int seen = 0; seen < kCandidates && oldest.first != UINT32_MAX;) {
    const uint32_t range = ranges_[bits() % ranges_.size()];
    const auto qpn =
        static_cast<wire::Qpn>(range << link::kRangeBits | bits() % link::kQpnsPerRange);
    if (qpn == wire::kMulticastQpn || is_taken(qpn)) continue;
    oldest = std::max(oldest, {HistoryOf(qpn).AgeOf(qpn), qpn});
    ++seen;
  }
  HistoryOf(oldest.second).Begin(oldest.second);
  return oldest.second;
}

}  // namespace urxe::net
