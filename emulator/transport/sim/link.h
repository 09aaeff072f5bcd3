#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "emulator/transport/sim/clock.h"
#include "emulator/transport/sim/journal.h"
#include "emulator/transport/sim/random.h"

namespace urxe::transport::sim {

using Data = std::vector<std::byte>;

// An encoded packet, with the kind of ICRC that it would have had.
struct Datagram {
  Data bytes;
  wire::FlushIcrc flush_icrc = wire::FlushIcrc::kStandard;
  uint8_t count = 1;  // More for a train.

  static Datagram Of(const wire::Packet& packet);
  static Datagram Of(const wire::Echo& echo);
  std::optional<wire::Echo> AsEcho() const { return wire::Echo::Parse(bytes); }
  // Throws if it is malformed. The payload points into `bytes`.
  wire::Packet Parsed() const;
};

using Receiver = std::function<void(Datagram)>;

// Chances are in percent, for each packet.
struct Faults {
  unsigned drop = 0;
  unsigned duplicate = 0;
  unsigned corrupt = 0;
  unsigned reorder = 0;
  Duration longest_detour{};  // Of a reordered packet.
  Duration latency = std::chrono::microseconds(5);
  unsigned delay = 0;  // The socket is not read for a while.
  Duration longest_delay{};
  size_t socket_buffer = 4 << 20;
  Outage partition;
  Outage stall;  // Of the receiving process.
};

// One direction of a network, and the socket at its end.
class Link {
 public:
  Link(Clock& clock, Random& random, Journal& journal, const Faults& faults, Receiver receiver)
      : clock_(clock),
        random_(random),
        journal_(journal),
        faults_(faults),
        receiver_(std::move(receiver)) {}

  void Send(Datagram datagram);
  uint64_t PacketsSent() const { return packets_sent_; }
  uint64_t PacketsDropped() const { return packets_dropped_; }
  uint32_t Overflows() const { return overflows_; }
  bool HasBacklog() const { return buffered_ != 0; }

 private:
  bool Strikes(unsigned chance, std::string_view fault);
  bool SurvivesCorruption(Datagram& datagram);
  void Carry(Datagram datagram);
  void Arrive(Datagram datagram);

  Clock& clock_;
  Random& random_;
  Journal& journal_;
  Faults faults_;
  Receiver receiver_;
  uint64_t packets_sent_ = 0;
  uint64_t packets_dropped_ = 0;
  uint32_t overflows_ = 0;
  size_t buffered_ = 0;
  Time last_read_at_;
};

}  // namespace urxe::transport::sim
