#ifndef URXE_EMULATOR_NET_PACER_H_
#define URXE_EMULATOR_NET_PACER_H_

#include <functional>
#include <optional>
#include <unordered_map>

#include "emulator/link/udp_receiver.h"
#include "emulator/transport/host.h"

namespace urxe::net {

// Keeps UC and UD, which repeat nothing, from overflowing their receivers' sockets. It can see how
// full those of this fabric are, and waits for room. To others it sends at a modest fixed rate.
class Pacer {
 public:
  // Of the socket of a range of QPNs, with all that has been booked in it. Empty if unknown.
  using Gauge = std::function<std::optional<link::Backlog>(uint32_t range)>;

  // A receiver that takes nothing for this long is stopped. Its packets are then sent and lost.
  static constexpr auto kPatience = std::chrono::milliseconds(250);

  explicit Pacer(Gauge gauge) : gauge_(std::move(gauge)) {}

  // As transport::Host::Pace. There is no range for another host, or for a multicast group.
  Time Book(std::optional<uint32_t> range, size_t payload_size, Time now);

 private:
  struct Receiver {
    int64_t credit = 8 << 10;  // A few small messages need no look at the socket.
    uint32_t last_used = 0;
    Time unread_since = kNever;
    Time next_ration_at;
  };

  Gauge gauge_;
  std::unordered_map<std::optional<uint32_t>, Receiver> receivers_;
};

}  // namespace urxe::net

#endif  // URXE_EMULATOR_NET_PACER_H_
