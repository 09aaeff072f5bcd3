// A probe between the processes of one fabric or cluster, sent when a QP gets no answer. It is no
// part of RoCE, and never goes further.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "emulator/wire/bytes.h"
#include "emulator/wire/numbers.h"

namespace urxe::wire {

// It follows the QP's packets, and its answer follows their responses. So once the answer has come,
// a packet that is still unanswered is not merely waiting for a processor.
struct Echo {
  // A base header with one of the opcodes that are left to manufacturers, and four words.
  using Encoded = std::array<std::byte, 28>;

  // The state of the probed QP. It is absent if it does not exist or is not connected, and busy
  // while it works on a request.
  enum class State : uint8_t { kAbsent, kIdle, kBusy };

  // The broker then answers for a process that has not read its socket, and else not at all.
  static constexpr Qpn kViaBroker{0};

  static std::optional<Echo> Parse(Bytes packet);
  Encoded Encode() const;
  Echo Answer(State state_here, uint32_t overflows_here) const {
    return {true, source, destination, token, state_here, overflows_here};
  }

  bool is_answer;
  Qpn destination;
  Qpn source;
  uint32_t token;  // Chosen by the sender, and returned in the answer.
  State state;
  // Changes whenever the process loses a packet to its full socket, or to the full ring to the
  // other.
  uint32_t overflows;
  // Of a question. It goes to the socket of this number if that is set, and else to the QP's.
  std::optional<Qpn> via;
};

}  // namespace urxe::wire
