// Random work requests, and what must come of each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "emulator/transport/sim/inbox.h"
#include "emulator/transport/sim/list.h"

namespace urxe::transport::sim {

// The one request of a script that must fail, if there is one.
enum class Mistake {
  kNone,
  kInjected,
  kLocalKey,
  kWindowKey,
  // These need a reliable QP.
  kRemoteKey,
  kMisaligned,
  kBrokenDisk,
  // These need a tailored inbox too.
  kShortReceive,
  kNoReceive,
};

// One direction of a pair of QPs.
struct Path {
  std::string name;
  Qp& requester;
  Qp& responder;
  std::vector<Inbox*> inboxes;  // Only XRC has a choice.
};

// What a window shows of its MR: nothing, if it is not bound.
struct View {
  uint32_t key = 0;
  uint64_t offset = 0;
  uint64_t length = 0;
};

struct Action {
  kabi::SendRequest request;  // Its wr_id is its index in the script.
  const OperationInfo* operation;
  uint64_t offset;  // In the target.
  uint32_t length;
  List local;
  Inbox* inbox;  // Null if it takes no receive.

  Data stored;  // What it leaves at `offset`.
  Data found;   // What a READ or an atomic returns, a SEND delivers, or a FLUSH persists.
  View view;    // Of the requester's own window, once the action has ended.
  kabi::WcStatus status = kabi::WcStatus::kSuccess;

  bool Has(uint32_t flag) const { return (request.flags & flag) != 0; }
  bool Is(wire::Operation on_wire) const { return operation->Is(on_wire); }
  bool Persists() const { return (request.placement & wire::kPlacePersistent) != 0 && length > 0; }
  std::string Text() const;
};

// What one QP asks of the other. The actions overlap in one target, so that any that is repeated
// or out of order leaves a trace.
struct Script {
  static Script Write(Random& random, const Path& path, Mistake mistake);

  // Throws unless the rule holds.
  void Require(bool holds, std::string_view rule, const Action* action = nullptr) const;

  std::string name;
  std::unique_ptr<Buffer> target;
  std::unique_ptr<Buffer> viewed;  // The MR beneath the requester's own window.
  std::vector<Action> actions;
  uint32_t ordering_flags;  // The target's ordering flags, if the fault is on.
  Mistake mistake;
  size_t correct;  // How many actions come before the mistake.
};

bool Same(wire::Bytes a, wire::Bytes b);

}  // namespace urxe::transport::sim
