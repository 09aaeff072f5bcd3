// The packets in a datagram, told apart by their ICRCs.
#pragma once

#include <cstdint>
#include <vector>

#include "tools/commands/decode/frame.h"

namespace urxe::decode {

enum class Icrc : uint8_t {
  kRight,
  kLinuxRxe,   // Right as Linux's rxe computes it for a FLUSH.
  kOtherIpId,  // Right only for another IPv4 identification: urxe accepts it, and hardware not.
  kWrong,
  kNotCaptured,
  kUnchecked,  // The IP header is none that RoCEv2 allows.
};

// One packet with its ICRC.
struct Segment {
  wire::Bytes captured;
  size_t size;
  Icrc icrc;
};

// Whether a datagram is RoCEv2, judged without its port.
bool LooksLikeRoce(const Datagram& datagram);

// Nearly always one. But a capture that is taken before UDP_SEGMENT has cut a batch, or after
// UDP_GRO has joined one, shows it as one datagram: packets of one size, of which the last may be
// shorter. Nothing records that size.
std::vector<Segment> SegmentsOf(const Datagram& datagram);

}  // namespace urxe::decode
