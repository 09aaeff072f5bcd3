#include "emulator/transport/flight.h"

#include <algorithm>

namespace urxe::transport {

Sequence Work::EndOfPiece(Sequence within) const {
  if (piece == 1) return within + 1;
  return std::min(End(), within + piece - (within - first) % piece);
}

Work& Flight::Append() {
  Work& work = works_.Push();
  work.first = next_;
  return work;
}

void Flight::Sent(uint8_t count) {
  const Work& work = works_[current_];
  const Sequence end = work.EndOfPiece(next_ + count - 1);
  cost_ += (end - next_) * work.packet_cost;
  if (!work.wqe.operation->CarriesData()) ++credits_;
  next_ = end;
  unsent_ = std::max(unsent_, next_);
  if (next_ != work.End()) return;
  ++current_;
  if (work.wqe.operation->TakesResponderResource()) ++resources_;
}

void Flight::Answered(Sequence end) {
  const Work& work = works_[0];
  const bool finished = end == work.End();
  if (end >= next_) {
    // Nothing is left in flight, or the answer is to packets from before a rewind.
    unanswered_ = end;
    Rewind();
  } else {
    cost_ -= (end - unanswered_) * work.packet_cost;
    if (!work.wqe.operation->CarriesData() && end == work.EndOfPiece(unanswered_)) --credits_;
    unanswered_ = end;
    if (finished) --current_;
    if (finished && work.wqe.operation->TakesResponderResource()) --resources_;
  }
  if (finished) works_.Pop();
}

void Flight::Rewind() {
  next_ = unanswered_;
  current_ = 0;
  cost_ = 0;
  credits_ = resources_ = 0;
}

}  // namespace urxe::transport
