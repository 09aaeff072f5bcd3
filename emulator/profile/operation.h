// The opcodes of send work requests: one row each says what they become.
#ifndef URXE_EMULATOR_TRANSPORT_VERB_H_
#define URXE_EMULATOR_TRANSPORT_VERB_H_

#include <cstdint>
#include <string>

#include "emulator/profile/capability.h"
#include "emulator/wire/packet.h"
#include "kabi/verbs.h"

namespace urxe::transport {

// A responder refuses any request whose RETH has a greater length.
inline constexpr uint32_t kLongestRequest = 1U << 31;

inline constexpr uint32_t kAtomicSize = 8;

struct Verb {
  kabi::WrOpcode opcode;
  uint64_t operation_flag;  // kabi::kOp*
  kabi::WcOpcode completion;
  wire::Operation operation;
  uint16_t extra_header;
  uint32_t paging;  // kabi::kOdp*
  Capabilities needs = NeededFor(operation_flag);

  bool IsLocal() const { return operation == wire::Operation::kLocal; }

  // Whether it sends the bytes of its list. If not, it takes a max_rd_atomic credit, and only its
  // own response completes it.
  bool CarriesData() const {
    return operation == wire::Operation::kSend || operation == wire::Operation::kWrite;
  }
  // Linux's rxe takes none for a FLUSH, so its users may have left max_dest_rd_atomic at 0.
  bool TakesResponderResource() const {
    return !CarriesData() && operation != wire::Operation::kFlush;
  }
  bool IsAtomic() const {
    return operation == wire::Operation::kCompareSwap || operation == wire::Operation::kFetchAdd;
  }
  // `placement` is that of a FLUSH, and otherwise means nothing.
  Capabilities NeedsWith(uint8_t placement) const {
    if (operation != wire::Operation::kFlush) return needs;
    const auto when = [&](uint8_t type, Capability needed) {
      return (placement & type) != 0 ? Capabilities(needed) : Capabilities();
    };
    return needs | when(wire::kPlaceGlobal, Capability::kFlushGlobal) |
           when(wire::kPlacePersistent, Capability::kFlushPersistent);
  }
  std::string Name() const;
};

// Null for an opcode that the transport does not have.
const Verb* VerbFor(kabi::WrOpcode opcode);

// The verb that a request packet belongs to, as far as that packet shows.
const Verb& VerbOf(const wire::Opcode& request);

}  // namespace urxe::transport

#endif  // URXE_EMULATOR_TRANSPORT_VERB_H_
