// The opcodes of RoCEv2: one row each gives its meaning and its headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace urxe::wire {

// The top three bits of an opcode.
enum class Service : uint8_t { kRc = 0x00, kUc = 0x20, kUd = 0x60, kXrc = 0xa0 };

enum class Operation : uint8_t {
  kSend,
  kWrite,
  kRead,
  kCompareSwap,
  kFetchAdd,
  kFlush,
  kAtomicWrite,
  kLocal,  // Work that sends nothing. Requests come before it, and responses after it.
  kReadResponse,
  kAcknowledge,
  kAtomicAcknowledge,
};

// A packet's place in its message.
enum class Position : uint8_t { kMiddle = 0, kFirst = 1, kLast = 2, kOnly = 3 };

constexpr Position PositionOf(bool first, bool last) {
  return static_cast<Position>((first ? 1 : 0) | (last ? 2 : 0));
}

// What may follow the base header, in this order.
enum Header : uint16_t {
  kXrcEth = 1 << 0,
  kDeth = 1 << 1,
  kFeth = 1 << 2,
  kReth = 1 << 3,
  kAtomicEth = 1 << 4,
  kAeth = 1 << 5,
  kAtomicAckEth = 1 << 6,
  kImmediate = 1 << 7,
  kIeth = 1 << 8,
  kPayload = 1 << 9,
};

struct Opcode {
  uint8_t code;
  const char* name;
  Operation operation;
  Position position;
  uint16_t headers;

  constexpr Service Transport() const { return static_cast<Service>(code & 0xe0); }
  constexpr bool Has(Header header) const { return (headers & header) != 0; }
  constexpr bool IsFirst() const {
    return position == Position::kFirst || position == Position::kOnly;
  }
  constexpr bool IsLast() const {
    return position == Position::kLast || position == Position::kOnly;
  }
  constexpr bool IsResponse() const { return operation >= Operation::kReadResponse; }

  // The bytes before the payload, the base header included.
  constexpr size_t HeaderSize() const { return header_size; }

  uint8_t header_size = 12 + (Has(kXrcEth) ? 4 : 0) + (Has(kDeth) ? 8 : 0) + (Has(kFeth) ? 4 : 0) +
                        (Has(kReth) ? 16 : 0) + (Has(kAtomicEth) ? 28 : 0) + (Has(kAeth) ? 4 : 0) +
                        (Has(kAtomicAckEth) ? 8 : 0) + (Has(kImmediate) ? 4 : 0) +
                        (Has(kIeth) ? 4 : 0);
};

// Null if the code is not one that we know.
const Opcode* OpcodeByCode(uint8_t code);

// The opcode that carries this part of an operation; null if the service has none. `extra` is
// kImmediate, kIeth or 0, and counts only on the last packet.
const Opcode* OpcodeFor(Service service, Operation operation, Position position = Position::kOnly,
                        uint16_t extra = 0);

}  // namespace urxe::wire
