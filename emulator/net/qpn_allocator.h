#pragma once

#include <functional>
#include <map>
#include <vector>

#include "emulator/fabric/qpn_history.h"
#include "emulator/os/entropy.h"
#include "emulator/os/mapping.h"
#include "emulator/run/host_state.h"

namespace urxe::net {

// Hands out the QPNs of the ranges that a process has borrowed. Every call needs the process's
// lock.
//
// Real NICs count from the same start, so their numbers collide. Each space therefore takes the
// numbers that another has in use before it takes a new one.
class QpnAllocator {
 public:
  // Names a number while it is in use. 0 is none.
  using Serial = uint64_t;
  struct Number {
    wire::Qpn qpn;
    Serial serial;
  };
  using Suits = std::function<bool(wire::Qpn)>;

  // `history` holds the range's fabric::QpnHistory.
  void AddRange(uint32_t range, Mapping history);
  // Whether another number would make a free one hard to find.
  bool IsCrowded() const {
    return in_use_.size() >= ranges_.size() * link::kQpnsPerRange / 16 * 13;
  }

  // Returns a QPN that the space has not had lately.
  Number Take(run::QpnSpace space, const Suits& suits);
  void Retire(Serial serial);

 private:
  struct Use {
    wire::Qpn qpn;
    uint32_t spaces;
  };

  // It is random, so that it is hard to guess.
  wire::Qpn Fresh(const Suits& suits);
  fabric::QpnHistory& HistoryOf(wire::Qpn qpn) {
    return histories_.at(link::RangeOf(qpn)).As<fabric::QpnHistory>();
  }

  std::vector<uint32_t> ranges_;
  std::map<uint32_t, Mapping> histories_;
  std::map<Serial, Use> in_use_;
  std::map<run::QpnSpace, Serial> last_taken_;
  Serial last_serial_ = 0;
  Entropy random_;
};

}  // namespace urxe::net
