#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "emulator/broker/shared_memory.h"
#include "emulator/fabric/protocol.h"
#include "emulator/fabric/qpn_history.h"

namespace urxe::broker {

// The fabric's UDP sockets, one for each range of QPNs. None is ever closed, since that would
// renumber the others. Range 0 has the special QPs, and is not lent.
class SocketPool {
 public:
  static Result<SocketPool> Open(const fabric::FabricId& place);

  bool Has(uint32_t range) const { return range < sockets_.size(); }
  const int& Socket(uint32_t range) const { return *sockets_[range]; }
  int ParkedSockets() const { return *parked_sockets_; }

  const std::deque<uint32_t>& Unlent() const { return free_; }

  size_t Lent() const { return sockets_.size() - 1 - free_.size(); }

  Result<uint32_t> Lend();
  // The memory of its fabric::QpnHistory.
  Result<Fd> HistoryOf(uint32_t range) { return histories_[range].Open("urxe-qpns"); }
  void TakeBack(uint32_t range) { free_.push_back(range); }

 private:
  Result<> Grow();

  fabric::FabricId place_;
  Fd parked_sockets_;
  Fd parking_;
  std::vector<Fd> sockets_;
  std::map<uint32_t, FabricMemory<fabric::QpnHistory>> histories_;
  std::deque<uint32_t> free_;
};

}  // namespace urxe::broker
