#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include "emulator/net/fabric.h"

namespace urxe::net {

// Keeps UC and UD, which never retransmit, from overflowing their receivers' sockets. It waits for
// room in the sockets of this fabric, and sends to other receivers at a modest fixed rate. Every
// call needs the process's lock.
class Pacer {
 public:
  // A receiver that takes nothing for this long is stopped. Its packets are then sent and lost.
  static constexpr auto kLongestWait = std::chrono::milliseconds(250);

  // `transmit` sends what has been reserved so far.
  Pacer(Backlogs& backlogs, std::function<void()> transmit)
      : backlogs_(backlogs), transmit_(std::move(transmit)) {}

  // As transport::Network::Pace. There is no range for another host, or for a multicast group.
  Time Reserve(std::optional<uint32_t> range, size_t payload_size, Time now);

 private:
  struct Receiver {
    int64_t credit = 8 << 10;  // A few small messages need no look at the socket.
    uint32_t last_used = 0;
    Time unread_since = kNever;
    Time next_refill_at;
  };

  Backlogs& backlogs_;
  std::function<void()> transmit_;
  std::unordered_map<std::optional<uint32_t>, Receiver> receivers_;
};

}  // namespace urxe::net
