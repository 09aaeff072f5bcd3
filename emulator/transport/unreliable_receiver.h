#pragma once

#include "emulator/transport/executor.h"

namespace urxe::transport {

// Takes the packets of a UC or UD QP. A message that cannot be carried out whole is dropped, and
// its sender never knows.
class UnreliableReceiver {
 public:
  UnreliableReceiver(Endpoint& qp, wire::Psn first) : qp_(qp), executor_(qp), expected_(first) {}

  void OnPacket(const wire::Route& route, const wire::Packet& packet);
  // The QP has failed.
  void Stop() { executor_.Abandon(kabi::WcStatus::kFlushed); }
  wire::Psn Expected() const { return expected_; }

 private:
  bool HasQkey(const wire::Packet& packet) const;
  bool IsInSequence(const wire::Packet& packet);
  void Drop(const OperationInfo& operation, const Fault& fault);

  Endpoint& qp_;
  Executor executor_;
  wire::Psn expected_;
  bool in_message_ = false;
  bool established_ = false;
};

}  // namespace urxe::transport
