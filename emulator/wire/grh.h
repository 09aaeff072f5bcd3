// The first 40 bytes of a UD receive. RoCEv2 puts the packet's IP header there.
#pragma once

#include <array>
#include <cstddef>

#include "emulator/wire/address.h"
#include "emulator/wire/packet.h"

namespace urxe::wire {

using Grh = std::array<std::byte, 40>;

// An IPv4 header is at the end. A socket does not see its identification, nor IPv6's flow label,
// so those are 0.
Grh GrhOf(const Route& route, size_t packet_size);
Grh GrhOf(const Route& route, const Packet& packet);
// Its traffic class and its flow label are 0.
Grh InfiniBandGrh(const Address& source, const Address& destination, const Packet& packet);

}  // namespace urxe::wire
