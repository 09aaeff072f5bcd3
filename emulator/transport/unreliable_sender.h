#pragma once

#include <optional>

#include "emulator/transport/endpoint.h"

namespace urxe::transport {

// Sends the requests of a UC or UD QP as fast as pacing allows. A request completes once it has
// been transmitted.
class UnreliableSender {
 public:
  explicit UnreliableSender(Endpoint& qp) : qp_(qp) {}

  void Start(wire::Psn first) { next_ = first; }
  wire::Psn Next() const { return next_; }
  void Run(Time now);

 private:
  enum class Progress { kSent, kPaused };

  bool MayGoOn() const;
  tl::expected<Progress, Failure> Send(const SendWqe& wqe, Time now);
  tl::expected<Destination, Failure> DestinationOf(const SendWqe& wqe) const;
  void CompleteSent();

  Endpoint& qp_;
  wire::Psn next_;
  uint32_t sent_ = 0;    // WQEs that wait only for their completion.
  uint64_t offset_ = 0;  // In the WQE after those.
  size_t budget_ = 0;
};

}  // namespace urxe::transport
