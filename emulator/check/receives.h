#pragma once

#include <deque>
#include <span>
#include <vector>

#include "emulator/check/queue_limits.h"
#include "emulator/check/registrations.h"
#include "emulator/transport/receive_queue.h"

namespace urxe::check {

// A receive, from its post to its completion.
class Receive {
 public:
  Receive(const Request& request, std::vector<Segment> segments);
  Receive(Receive&&) = default;
  Receive& operator=(Receive&&) = delete;
  ~Receive();

  void Poison();
  void LiftPoison();
  // A message is about to land in it.
  void OnTaken();
  void OnCompleted(kabi::WcStatus status, CqChecks& cq);

 private:
  Request request_;
  std::vector<Segment> segments_;
  bool poisoned_ = false;
};

// The receives in a receive queue or an SRQ. It sees the stock provider's only as they are taken.
class Receives {
 public:
  // `qpn` is 0 for an SRQ.
  Receives(Registrations::User user, wire::Qpn qpn, QueueLimits::Asked asked);

  QueueLimits& Limits() { return limits_; }
  // `slots` are in use, with its own.
  void OnPosted(const kabi::ReceiveRequest& request, uint64_t slots);
  void OnRefused(const kabi::ReceiveRequest& request) { limits_.OnRefused(PostOf(request)); }

  Receive Take(const transport::ReceiveWqe& wqe);
  // That takes a receive and leaves its buffer alone, so the program may well name one that is in
  // use.
  void OnWriteWithImmediate();
  void OnFlushed(CqChecks& cq);
  void Clear() { posted_.clear(); }

 private:
  QueueLimits::Post PostOf(const kabi::ReceiveRequest& request) const;

  Registrations::User user_;
  wire::Qpn qpn_;
  QueueLimits limits_;
  std::deque<Receive> posted_;
  bool poisons_ = true;
};

}  // namespace urxe::check
