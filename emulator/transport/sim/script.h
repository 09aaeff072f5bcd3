// Random work requests, and the model that says what must come of them.
#ifndef URXE_EMULATOR_TRANSPORT_SIM_SCRIPT_H_
#define URXE_EMULATOR_TRANSPORT_SIM_SCRIPT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "emulator/transport/sim/node.h"
#include "emulator/transport/sim/random.h"

namespace urxe::transport::sim {

// The one mistake that a script may contain.
enum class Mistake { kNone, kRemoteKey, kLocalKey, kMisaligned, kShortReceive, kNoReceive };

// A scatter/gather list, and the memory that it covers in some order.
struct List {
  std::unique_ptr<Buffer> buffer;
  std::vector<rxe_sge> sges;

  Data Contents() const { return buffer->Gather(sges); }
};

struct Action {
  kabi::SendRequest request;  // Its wr_id is its index in the script.
  const Verb* verb;
  uint64_t offset;  // In the target.
  uint32_t length;
  List local;
  List receive;  // Without a buffer, if it takes none.

  Data stored;  // What it leaves at `offset`.
  Data found;   // What a READ or an atomic returns, a SEND delivers, or a FLUSH persists.
  kabi::WcStatus status = kabi::WcStatus::kSuccess;
  kabi::WcStatus receive_status = kabi::WcStatus::kSuccess;

  bool TakesReceive() const { return receive.buffer != nullptr; }
  bool Persists() const { return (request.placement & wire::kPlacePersistent) != 0 && length > 0; }
};

// What one QP asks of the other. The actions overlap in one target, so that any that is repeated
// or out of order leaves a trace.
struct Script {
  static Script Write(Random& random, Qp& requester, Qp& responder, Mistake mistake);

  std::unique_ptr<Buffer> target;
  Data initial;  // The target's contents.
  std::vector<Action> actions;
  Mistake mistake;
  size_t correct;  // How many actions come before the mistake.
};

}  // namespace urxe::transport::sim

#endif  // URXE_EMULATOR_TRANSPORT_SIM_SCRIPT_H_
