#pragma once

#include <map>

#include "emulator/fabric/pending_acks.h"
#include "emulator/fabric/pending_disconnects.h"
#include "emulator/link/udp_sender.h"
#include "emulator/os/time.h"

namespace urxe::broker {

// Sends the pending ACKs and CM messages of a process that has died.
class PendingSender {
 public:
  explicit PendingSender(link::UdpSender& sender) : sender_(sender) {}

  void Send(const fabric::PendingAcks& pending_acks);
  // Each is sent a few times, since nobody is left to see whether it is answered.
  void Send(const fabric::PendingDisconnects& disconnects, Time now);

  bool Done() const { return due_.empty(); }
  Time Deadline() const { return Done() ? Time::max() : due_.begin()->first; }
  void OnTimer(Time now);

 private:
  link::UdpSender& sender_;
  std::multimap<Time, fabric::PendingDisconnects::Packet> due_;
};

}  // namespace urxe::broker
