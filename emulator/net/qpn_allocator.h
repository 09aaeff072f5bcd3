#pragma once

#include <functional>
#include <map>
#include <vector>

#include "emulator/fabric/qpn_history.h"
#include "emulator/os/entropy.h"
#include "emulator/os/mapping.h"

namespace urxe::net {

// Hands out the QPNs of the ranges that a process has borrowed. Every call needs the process's
// lock.
class QpnAllocator {
 public:
  // `history` holds the range's fabric::QpnHistory.
  void AddRange(uint32_t range, Mapping history);
  // Whether this many QPs would make a free number hard to find.
  bool IsCrowded(size_t qps) const { return qps > ranges_.size() * link::kQpnsPerRange / 8 * 7; }

  // Returns a QPN that has not been in use lately. It is random, so that it is hard to guess.
  wire::Qpn Take(const std::function<bool(wire::Qpn)>& is_taken);
  void Retire(wire::Qpn qpn) { HistoryOf(qpn).End(qpn); }

 private:
  fabric::QpnHistory& HistoryOf(wire::Qpn qpn) {
    return histories_.at(link::RangeOf(qpn)).As<fabric::QpnHistory>();
  }

  std::vector<uint32_t> ranges_;
  std::map<uint32_t, Mapping> histories_;
  Entropy random_;
};

}  // namespace urxe::net
