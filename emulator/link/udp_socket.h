// The sockets of a fabric. They share one port as an SO_REUSEPORT group, in which the kernel
// hands each packet to the socket whose index is the range of its destination QPN.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "emulator/os/fd.h"
#include "emulator/os/result.h"
#include "emulator/wire/cm_message.h"

namespace urxe::link {

inline constexpr int kRangeBits = 14;
inline constexpr uint32_t kQpnsPerRange = 1 << kRangeBits;
inline constexpr uint32_t kRanges = 1 << (24 - kRangeBits);

constexpr uint32_t RangeOf(wire::Qpn qpn) { return Value(qpn) >> kRangeBits; }

// A CM message goes to the range in the top bits of the id that it is addressed to. So it keeps
// its order with the connection's data, and needs no broker. A request goes to range 0.
inline constexpr int kCommIdBits = 32 - (24 - kRangeBits);

constexpr uint32_t RangeOf(wire::CommId id) { return static_cast<uint32_t>(id) >> kCommIdBits; }

// The number by which a packet is steered: its QP's, or else that of its shared SRQ.
wire::Qpn ReaderOf(wire::Bytes packet);

// The range whose socket the kernel gives this packet to. It has at least a base header.
uint32_t RangeOf(wire::Bytes packet);

// Returns the port, or a free one for 0. EADDRINUSE if anything is bound to it, even a group
// that a new socket would silently join.
Result<uint16_t> FindPortFree(const std::string& netdev, uint16_t port);

// Adds the group's next socket. It serves every address of the interface, IPv4 and IPv6.
// "*" stands for all interfaces.
Result<Fd> JoinSocketGroup(const std::string& netdev, uint16_t port);

size_t ReceiveBufferOf(int socket);

// Discards what is waiting.
void Drain(int socket);

}  // namespace urxe::link
