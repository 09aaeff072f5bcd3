#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <map>
#include <vector>

namespace urxe::crashtest {

// Offsets in the file.
struct Range {
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the defaulted operator.
  auto operator<=>(const Range&) const = default;

  bool Empty() const { return begin >= end; }
  uint64_t Size() const { return Empty() ? 0 : end - begin; }
  Range Within(Range other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  // What is left without `other`: the parts before and after it that are not empty.
  std::vector<Range> Without(Range other) const;

  uint64_t begin = 0;
  uint64_t end = 0;
};

class RangeSet {
 public:
  // Returns the parts that are new.
  std::vector<Range> Add(Range range);
  // Leaves the set empty. No two of the result touch.
  std::vector<Range> Take();

 private:
  std::map<uint64_t, uint64_t> begins_;  // By their ends.
};

}  // namespace urxe::crashtest
