#pragma once

#include <cstdint>

#include "emulator/transport/receive_queue.h"
#include "emulator/transport/send_queue.h"

namespace urxe::transport {

// Is told how a QP's work requests get on, for `urxe check`.
class WorkObserver {
 public:
  // A packet of the request is about to be made, with its data up to `end`.
  virtual void OnSending(const SendWqe& wqe, uint64_t end) = 0;
  // The oldest request has left the send queue. Its completion, if any, comes next.
  virtual void OnSendGone() = 0;
  virtual void OnReceiveTaken(const ReceiveWqe& wqe, uint32_t xrc_srq) = 0;

 protected:
  ~WorkObserver() = default;
};

}  // namespace urxe::transport
