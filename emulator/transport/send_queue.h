#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "emulator/memory/key_table.h"
#include "emulator/profile/operation.h"
#include "emulator/transport/ring.h"
#include "emulator/wire/numbers.h"
#include "kabi/urxe.h"

namespace urxe::transport {

// A responder refuses any request whose RETH has a greater length.
inline constexpr uint32_t kLongestRequest = 1U << 31;

// A send WQE, read once from the ring.
struct SendWqe {
  uint64_t serial;  // Counts the queue's entries, from 1.
  uint64_t wr_id;
  kabi::WrOpcode opcode;
  const OperationInfo* operation;  // Null if the opcode is unknown.
  uint32_t flags;
  uint32_t immediate;  // In network order; or the key to invalidate.
  uint64_t remote_addr;
  uint32_t rkey;
  uint8_t placement;
  uint8_t selectivity;
  uint64_t compare_add;
  uint64_t swap;
  uint64_t length;
  uint32_t xrc_srq;
  struct {
    uint32_t address_handle;
    wire::Qpn qpn;
    uint32_t qkey;
    const rxe_av* address;  // In the ring. It counts if there is no handle.
  } datagram;
  memory::Binding binding;
  // At most one of the two is filled. They point into the ring.
  std::span<const rxe_sge> sges;
  std::span<const std::byte> inline_data;
  bool fits;  // False if it claims more SGEs or inline bytes than an entry holds.
};

// An entry stays in the queue until it completes.
class SendQueue {
 public:
  static Ring::Shape ShapeFor(uint32_t entries, uint32_t max_sge, uint32_t max_inline);

  SendQueue(kabi::QpType type, Ring ring, uint32_t max_sge, uint32_t max_inline)
      : type_(type), ring_(ring), max_sge_(max_sge), max_inline_(max_inline) {}

  uint32_t Size() const { return size_; }
  // How many of them the transport may start. That is all, unless `urxe check` holds some back.
  uint32_t Released() const {
    return std::min<uint64_t>(size_, released_ - std::min(released_, gone_));
  }
  uint64_t LastReleased() const { return released_; }
  void ReleaseUpTo(uint64_t serial) { released_ = serial; }
  SendWqe Peek(uint32_t from_oldest = 0) const;
  void Pop() {
    ++gone_;
    --size_;
    ring_.Pop();
  }
  void Clear() {
    gone_ += std::exchange(size_, 0);
    ring_.Clear();
  }

  // Entries that the stock provider has written are only offered. They join the queue if the
  // doorbell command accepts them.
  uint32_t Offered() const { return std::max(ring_.Size(), size_) - size_; }
  void Admit(uint32_t offered) { size_ += offered; }
  void RefuseOffered() { ring_.Truncate(size_); }

  // The request must fit, and there must be room. False if its inline data cannot be read.
  [[nodiscard]] bool Push(const kabi::SendRequest& request);
  // A request with no valid opcode.
  void PushUnknown(uint64_t wr_id);

 private:
  kabi::QpType type_;
  Ring ring_;
  uint64_t gone_ = 0;
  uint64_t released_ = UINT64_MAX;
  uint32_t size_ = 0;
  uint32_t max_sge_;
  uint32_t max_inline_;
};

// Whether the request's bytes travel in the WQE. A READ or an atomic with the flag fails.
bool IsInline(const OperationInfo& operation, uint32_t flags);

}  // namespace urxe::transport
