// From a captured frame to the UDP datagram in it, or to the RoCE v1 packet.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "emulator/wire/bytes.h"
#include "emulator/wire/icrc.h"

namespace urxe::decode {

struct Frame {
  int link_type;  // One of libpcap's DLT_ values.
  wire::Bytes captured;
  size_t size;  // On the wire: more than was captured, under a short snaplen.
};

struct Datagram {
  wire::Envelope envelope;
  bool plain_ip = true;  // As RoCEv2 requires: no options or extension headers, and DF set.
  std::string fields;    // Those of the VLAN tags and the IP header.
  const char* flaw = nullptr;
  wire::Bytes grh;       // Only of RoCE v1, where it takes the place of IP and UDP.
  wire::Bytes captured;  // Of what follows the UDP header or the GRH.
  size_t size = 0;
};

bool KnowsLinkType(int link_type);

// Empty unless the frame was captured up to the end of a UDP header or of a GRH.
std::optional<Datagram> DatagramIn(const Frame& frame);

}  // namespace urxe::decode
