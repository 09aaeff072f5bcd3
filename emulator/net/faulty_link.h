#pragma once

#include <sys/types.h>

#include <optional>

#include "emulator/link/capture.h"
#include "emulator/link/fault_queue.h"
#include "emulator/net/fabric.h"
#include "emulator/run/run_state.h"

namespace urxe::net {

// Applies the run's faults and outages to the frames that a process sends and receives, and
// captures those that survive. Every call needs the shard's lock.
class FaultyLink {
 public:
  using Deliver = link::FaultQueue::Deliver;

  FaultyLink(run::RunState& run, const run::HostState& host, const run::RunDirectory& directory,
             Clock clock, Deliver to_link, Deliver to_device);
  FaultyLink(const FaultyLink&) = delete;

  // True unless the run has packet faults, an outage or a capture.
  bool IsBypassed() const {
    return !run_.faults.AreOnPackets() && !run_.outages.any.load(std::memory_order_relaxed) &&
           !capture_;
  }

  bool IsCaptured() const { return capture_.has_value(); }

  // A train stays whole unless it is struck or captured, or other frames are being held.
  void Send(const link::Frame& frame, wire::Qpn source);
  void Receive(const link::Frame& frame);

  bool HasDelayed() const { return !outward_.Empty() || !inward_.Empty(); }
  Time Deadline() const { return std::min(outward_.Deadline(), inward_.Deadline()); }
  void OnTimer(Time now);

  // The frames that are on their way out.
  link::FaultQueue& Outward() { return outward_; }

 private:
  void Carry(link::FaultQueue& queue, const link::Frame& frame, auto draw);
  bool IsCut(const wire::Route& route) const;
  link::Impairment ImpairmentFor(const link::Frame& frame, wire::Qpn source) const;

  run::RunState& run_;
  const run::HostState& host_;
  Clock clock_;
  pid_t pid_;
  std::optional<link::Capture> capture_;
  link::FaultQueue outward_;
  link::FaultQueue inward_;
};

}  // namespace urxe::net
