#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "emulator/transport/sim/script.h"

namespace urxe::transport::sim {

// The model of a script's responder: its memory, its receives and its disk. A broken rule throws.
//
// A script is cut into pieces, one for each packet that carries data. On a reliable QP all are
// due, in order. On UC and UD a piece becomes due when it arrives, unless its message is cut off.
class Effects {
 public:
  Effects(const Path& path, const Script& script);
  Effects(const Effects&) = delete;

  // The requester has been told that the action succeeded.
  void CheckDone(const Action& action);
  // Call when no event is left.
  void CheckEnd();

 private:
  struct Piece {
    const Action* action;
    uint32_t offset;
    bool last;
  };

  void OnUnreliablePacket(const wire::Packet& packet);
  void CheckReceive(const Qp::Received& received);
  void CheckMessage(const Action& action, const Qp::Received& received, const List& list) const;
  memory::Persisted CheckPersisted(memory::UserRange range);
  void CheckTarget(size_t least, const Action& action);
  void CheckOrderedTarget(size_t least, const Action* action);
  void CheckRelaxedTarget(size_t least, const Action& action);
  void StoreNext();

  // Moves a cursor into `due_` past the next action that is `wanted`. Null if there is none.
  const Action* Next(size_t& cursor, bool (*wanted)(const Action&)) const;

  const Path& path_;
  const Script& script_;
  uint32_t mtu_;
  wire::Psn first_psn_;
  std::vector<Piece> pieces_;
  std::vector<size_t> ends_;  // Of each action, in `pieces_`.
  std::vector<Piece> due_;
  size_t continuation_ = 0;  // The piece that would carry on an unreliable message.
  size_t receives_due_ = 0;

  Data model_;
  size_t stored_ = 0;
  size_t received_ = 0;
  size_t persisted_ = 0;
  bool receive_failed_ = false;
};

}  // namespace urxe::transport::sim
