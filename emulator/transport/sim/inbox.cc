#include "emulator/transport/sim/inbox.h"

#include <algorithm>
#include <utility>

namespace urxe::transport::sim {

Inbox::Inbox(Random& random, Node& node, Qp* qp, Srq* srq, bool late)
    : random_(random), node_(node), qp_(qp), srq_(srq), pauses_(random, node, late ? 30 : 0) {
  pauses_.MaybeTake();
}

void Inbox::Expect(uint32_t length) { lengths_.push_back(length); }

bool Inbox::Step() {
  if (posted_.size() == lengths_.size() || !pauses_.Over() ||
      (srq_ != nullptr ? srq_->Room() : qp_->ReceiveRing().Room()) == 0) {
    return false;
  }
  const uint64_t wr_id = posted_.size();
  const uint32_t length = IsTailored() ? lengths_[wr_id] : std::ranges::max(lengths_);
  const List& list = posted_.emplace_back(Receive{List::Make(random_, node_, length)}).list;
  if (srq_ != nullptr) {
    srq_->Post(wr_id, list.sges);
  } else {
    qp_->PostReceive(wr_id, list.sges);
  }
  pauses_.MaybeTake();
  return true;
}

// The QPs of an SRQ can finish their messages in any order.
const List* Inbox::Complete(uint64_t wr_id) {
  if (wr_id >= posted_.size() || (srq_ == nullptr && wr_id != completed_)) return nullptr;
  if (std::exchange(posted_[wr_id].complete, true)) return nullptr;
  ++completed_;
  return &posted_[wr_id].list;
}

bool Inbox::CanariesLive() const {
  return std::ranges::all_of(posted_,
                             [](const Receive& r) { return r.list.buffer->CanariesLive(); });
}

}  // namespace urxe::transport::sim
