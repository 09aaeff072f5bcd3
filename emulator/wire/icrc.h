// The invariant CRC, which covers a packet and parts of its IP and UDP headers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "emulator/wire/address.h"
#include "emulator/wire/bytes.h"

namespace urxe::wire {

inline constexpr size_t kIpv4Size = 20;
inline constexpr size_t kUdpSize = 8;
inline constexpr size_t kIcrcSize = 4;

// The covered fields of the IP and UDP headers. IPv4 packets are taken to have DF set.
struct Envelope {
  Address source;
  Address destination;
  uint16_t source_port;
  uint16_t destination_port;
  uint16_t identification;  // IPv4 only.
};

// Linux's rxe covers the headers of a FLUSH request twice, and drops a FLUSH that does not.
enum class FlushIcrc : uint8_t { kStandard, kLinuxRxe };

// A datagram is a packet followed by its ICRC. This writes its last four bytes.
void SealDatagram(const Envelope& envelope, MutableBytes datagram,
                  FlushIcrc flush_icrc = FlushIcrc::kStandard);

// Accepts either ICRC on a FLUSH. A UDP socket does not see the IPv4 identification, so the
// envelope's is only the guess to try first: any value that explains the ICRC will do.
bool IcrcMatches(const Envelope& envelope, Bytes datagram);

}  // namespace urxe::wire
