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

QpnAllocator::Number QpnAllocator::Take(run::QpnSpace space, const Suits& suits) {
  Serial& last = last_taken_[space];
  auto use = in_use_.upper_bound(last);
  if (use == in_use_.end() || !suits(use->second.qpn))
    use = in_use_.emplace_hint(in_use_.end(), ++last_serial_, Use{Fresh(suits)});
  ++use->second.spaces;
  return {use->second.qpn, last = use->first};
}

void QpnAllocator::Retire(Serial serial) {
  const auto use = in_use_.find(serial);
  if (use == in_use_.end() || --use->second.spaces != 0) return;
  HistoryOf(use->second.qpn).End(use->second.qpn);
  in_use_.erase(use);
}

wire::Qpn QpnAllocator::Fresh(const Suits& suits) {
  // The oldest of this many is almost never among the half that was used most recently.
  constexpr int kCandidates = 24;
  std::minstd_rand bits(random_());
  std::pair<uint32_t, wire::Qpn> oldest{};
  for (int seen = 0; seen < kCandidates && oldest.first != UINT32_MAX;) {
    const uint32_t range = ranges_[bits() % ranges_.size()];
    const auto qpn =
        static_cast<wire::Qpn>(range << link::kRangeBits | bits() % link::kQpnsPerRange);
    if (qpn == wire::kMulticastQpn || HistoryOf(qpn).IsInUse(qpn) || !suits(qpn)) continue;
    oldest = std::max(oldest, {HistoryOf(qpn).AgeOf(qpn), qpn});
    ++seen;
  }
  HistoryOf(oldest.second).Begin(oldest.second);
  return oldest.second;
}

}  // namespace urxe::net
