#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tools/lib/check/finding.h"

namespace urxe::check {

// Finds functions and lines. A program of its own does that, so that `urxe` needs no libdw, and
// outlives a damaged binary.
class Symbols {
 public:
  using Address = std::pair<std::string, uint64_t>;  // A module's path, and an offset in it.

  void Resolve(const std::set<Address>& addresses);
  // There are several where functions were inlined, and none if it has not been resolved.
  const std::vector<SourceFrame>& At(const Address& address) { return frames_[address]; }

 private:
  std::map<Address, std::vector<SourceFrame>> frames_;
};

}  // namespace urxe::check
