#include "tools/commands/crashtest/ranges.h"

namespace urxe::crashtest {

std::vector<Range> Range::Without(Range other) const {
  if (Within(other).Empty()) return {*this};
  std::vector<Range> parts{{begin, other.begin}, {other.end, end}};
  std::erase_if(parts, [](Range part) { return part.Empty(); });
  return parts;
}

std::vector<Range> RangeSet::Add(Range range) {
  std::vector<Range> added;
  if (range.Empty()) return added;
  Range joined = range;
  for (auto met = begins_.lower_bound(range.begin);
       met != begins_.end() && met->second <= range.end; met = begins_.erase(met)) {
    const auto [end, begin] = *met;
    if (range.begin < begin) added.push_back({range.begin, begin});
    range.begin = end;
    joined = {std::min(joined.begin, begin), std::max(joined.end, end)};
  }
  if (!range.Empty()) added.push_back(range);
  begins_[joined.end] = joined.begin;
  return added;
}

std::vector<Range> RangeSet::Take() {
  std::vector<Range> ranges;
  ranges.reserve(begins_.size());
  for (const auto& [end, begin] : begins_) ranges.push_back({begin, end});
  begins_.clear();
  return ranges;
}

}  // namespace urxe::crashtest
