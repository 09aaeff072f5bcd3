// A packet from its base header to its padding. The ICRC belongs to the link.
//
// The middle packets of a reliable message differ only in their PSN and payload. Inside urxe,
// several of them travel as a train: the first one's headers, and then all their payloads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "emulator/wire/bytes.h"
#include "emulator/wire/numbers.h"
#include "emulator/wire/opcode.h"

namespace urxe::wire {

inline constexpr size_t kBthSize = 12;
inline constexpr size_t kMaxPayload = 4096;
inline constexpr size_t kMaxPacketSize = kMaxPayload + 40;
// Short enough that a receiver copies one train while the sender writes the next.
inline constexpr size_t kMaxTrainPayload = 16 << 10;
inline constexpr size_t kMaxTrainSize = kMaxTrainPayload + 16;
inline constexpr uint16_t kDefaultPkey = 0xffff;
inline constexpr uint8_t kMostResourcesTaken = 0x7f;

// Our SRQs in an XRC domain that processes share have numbers that end in these four bits. A
// request for one goes to the process of that number, and not of the QP's.
inline constexpr uint32_t kSharedSrqMask = 0xf;
inline constexpr uint32_t kSharedSrqBits = 0xb;
constexpr bool IsSharedSrq(uint32_t number) { return (number & kSharedSrqMask) == kSharedSrqBits; }

// The placement mask and the selectivity level of a FLUSH.
inline constexpr uint8_t kPlaceGlobal = 1;
inline constexpr uint8_t kPlacePersistent = 2;
inline constexpr uint8_t kSelectRange = 0;
inline constexpr uint8_t kSelectRegion = 1;

// The syndrome of an AETH: three bits of kind, five of detail.
enum class AckKind : uint8_t { kAck = 0, kNotReady = 1, kNak = 3 };
enum class Nak : uint8_t { kSequence = 0, kInvalidRequest = 1, kAccess = 2, kOperation = 3 };

struct Syndrome {
  AckKind kind = AckKind::kAck;
  uint8_t detail = 31;  // Credits, the RNR timer or a Nak. 31 credits mean "not counted".
};

// Of the extended headers' fields, only those that the opcode has are meaningful.
struct Packet {
  size_t PayloadOfEach() const { return count == 1 ? payload.size() : payload.size() / count; }
  // One of a train's packets. Only the last asks for an ACK.
  Packet Part(uint32_t index) const;

  const Opcode* opcode = nullptr;
  bool solicited = false;
  bool migrated = false;
  bool ack_request = false;
  // Between the processes of one fabric: how many earlier READs and atomics the requester has under
  // way. It is in the seven reserved bits after AckReq.
  uint8_t resources_taken = 0;
  uint16_t pkey = kDefaultPkey;
  Qpn destination{};
  Psn psn;

  uint32_t xrc_srq = 0;  // XRCETH
  uint32_t qkey = 0;     // DETH
  Qpn source{};
  uint8_t placement = 0;  // FETH
  uint8_t selectivity = 0;
  uint64_t address = 0;  // RETH, AtomicETH
  uint32_t rkey = 0;
  uint32_t length = 0;
  uint64_t swap_add = 0;  // AtomicETH
  uint64_t compare = 0;
  Syndrome syndrome;  // AETH
  uint32_t msn = 0;
  uint64_t original = 0;    // AtomicAckETH
  uint32_t immediate = 0;   // ImmDt, in host order
  uint32_t invalidate = 0;  // IETH

  Bytes payload;
  uint8_t count = 1;  // More for a train.
};

// Empty if the bytes are no packet, or no train of that many. The payload points into them.
std::optional<Packet> Parse(Bytes bytes, uint8_t count = 1);

// Where Encode puts the payload. A sender that fills it beforehand saves a copy.
MutableBytes PayloadIn(MutableBytes buffer, const Opcode& opcode, size_t size);

// Returns the packet's size. The buffer must be large enough; kMaxPacketSize always is, and
// kMaxTrainSize for a train.
size_t Encode(const Packet& packet, MutableBytes buffer);

// Reads the one field that a link needs, from at least a base header.
Qpn DestinationOf(Bytes packet);

}  // namespace urxe::wire
