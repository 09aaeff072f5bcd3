#pragma once

#include <cstdint>
#include <vector>

#include "emulator/transport/ring.h"
#include "kabi/urxe.h"

namespace urxe::transport {

struct ReceiveWqe {
  uint64_t wr_id = 0;
  std::vector<rxe_sge> sges;
  bool fits = true;  // False if it claims more or fewer SGEs than its queue allows.
};

class ReceiveQueue {
 public:
  static Ring::Shape ShapeFor(uint32_t entries, uint32_t max_sge);

  ReceiveQueue(Ring ring, uint32_t max_sge, bool needs_sge = false)
      : ring_(ring), max_sge_(max_sge), needs_sge_(needs_sge) {}

  uint32_t Size() const { return ring_.Size(); }
  uint32_t Capacity() const { return ring_.Capacity(); }
  uint32_t MaxSge() const { return max_sge_; }
  void Clear() { ring_.Clear(); }
  // The other ring must have room for the entries, and be of the same kind.
  void MoveTo(Ring other) { ring_.MoveTo(other); }

  // Moves the oldest entry into `wqe`, whose storage is reused. False if there is none.
  bool Take(ReceiveWqe& wqe);

  // The request must fit, and there must be room.
  void Push(const kabi::ReceiveRequest& request);

 private:
  Ring ring_;
  uint32_t max_sge_;
  bool needs_sge_;
};

}  // namespace urxe::transport
