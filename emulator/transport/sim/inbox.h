#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "emulator/transport/sim/list.h"
#include "emulator/transport/sim/pauses.h"

namespace urxe::transport::sim {

// A receive queue or an SRQ, and the program that keeps it filled.
class Inbox {
 public:
  Inbox(Random& random, Qp& qp, bool late) : Inbox(random, qp.Owner(), &qp, nullptr, late) {}
  Inbox(Random& random, Node& node, Srq& srq, bool late)
      : Inbox(random, node, nullptr, &srq, late) {}

  // Null for a QP's own queue.
  Srq* Shared() const { return srq_; }
  // Whether each message is sure to get the receive that was made for it. If not, every receive
  // has room for the longest.
  bool IsTailored() const { return qp_ != nullptr && qp_->IsReliable(); }

  // Adds a receive to those that will be posted.
  void Expect(uint32_t length);
  // Posts what is due, and says whether there was any.
  bool Step();

  size_t Posted() const { return posted_.size(); }
  // The buffers of a receive that has completed. Null if it may not do so now.
  const List* Complete(uint64_t wr_id);
  // Once its QPs have failed, each receive has completed or is still in the SRQ.
  bool IsAccountedFor() const {
    return Posted() - completed_ == (srq_ != nullptr ? srq_->Size() : 0);
  }
  bool CanariesLive() const;

 private:
  struct Receive {
    List list;
    bool complete = false;
  };

  Inbox(Random& random, Node& node, Qp* qp, Srq* srq, bool late);

  Random& random_;
  Node& node_;
  Qp* qp_;
  Srq* srq_;
  Pauses pauses_;
  std::vector<uint32_t> lengths_;
  std::vector<Receive> posted_;
  size_t completed_ = 0;
};

}  // namespace urxe::transport::sim
