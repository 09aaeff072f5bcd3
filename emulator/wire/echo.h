// What the processes of one fabric ask each other when a QP hears nothing. It is no part of RoCE,
// and never leaves the host.
#ifndef URXE_EMULATOR_WIRE_ECHO_H_
#define URXE_EMULATOR_WIRE_ECHO_H_

#include <array>
#include <cstdint>
#include <optional>

#include "emulator/wire/bytes.h"
#include "emulator/wire/numbers.h"

namespace urxe::wire {

// It travels behind the QP's packets, and its answer behind theirs. So once that has come, whatever
// is still unanswered is not merely waiting for a processor.
struct Echo {
  // A base header with one of the opcodes that are left to manufacturers, and four words.
  using Encoded = std::array<std::byte, 28>;

  static std::optional<Echo> Parse(Bytes packet);
  Encoded Encode() const;
  Echo Answer(bool is_busy, uint32_t overflows_here) const {
    return {true, source, destination, token, is_busy, overflows_here};
  }

  bool is_answer;
  Qpn destination;
  Qpn source;
  uint32_t token;  // The asker's own.
  bool busy;       // The QP is still at work on a request.
  // Changes whenever the process loses a packet to a full socket or ring.
  uint32_t overflows;
};

}  // namespace urxe::wire

#endif  // URXE_EMULATOR_WIRE_ECHO_H_
