#include "emulator/link/fault_queue.h"

#include <algorithm>

namespace urxe::link {

void FaultQueue::Carry(const Frame& frame, const Impairment& impairment, Time now) {
  if (impairment.dropped) return;
  const bool delayed = impairment.delay.count() > 0;
  if (impairment.duplicated) Carry(frame, {.delay = impairment.delay}, now);
  if (!delayed && !impairment.flipped_bit && impairment.overtakers == 0) return DeliverAhead(frame);

  Held held{frame, {frame.packet.begin(), frame.packet.end()}, impairment.overtakers};
  held.frame.packet = held.bytes;
  if (impairment.flipped_bit) {
    held.bytes[*impairment.flipped_bit / 8 % held.bytes.size()] ^= std::byte{1}
                                                                   << *impairment.flipped_bit % 8;
    held.frame.damaged = true;
  }
  if (!delayed) return Pass(std::move(held), now);
  if (delayed_.size() < kMostDelayed) delayed_.emplace(now + impairment.delay, std::move(held));
}

Time FaultQueue::Deadline() const {
  return std::min(delayed_.empty() ? Time::max() : delayed_.begin()->first,
                  waiting_.empty() ? Time::max() : waiting_.front().due);
}

void FaultQueue::OnTimer(Time now) {
  while (!delayed_.empty() && delayed_.begin()->first <= now) {
    auto next = delayed_.extract(delayed_.begin());
    Pass(std::move(next.mapped()), next.key());
  }
  for (; !waiting_.empty() && waiting_.front().due <= now; waiting_.pop_front())
    deliver_(waiting_.front().frame);
}

void FaultQueue::VisitHeld(const std::function<bool(const Frame&)>& visit) const {
  bool more = true;
  for (auto held = delayed_.rbegin(); more && held != delayed_.rend(); ++held)
    more = visit(held->second.frame);
  for (auto held = waiting_.rbegin(); more && held != waiting_.rend(); ++held)
    more = visit(held->frame);
}

void FaultQueue::Pass(Held held, Time now) {
  if (held.overtakers == 0) return DeliverAhead(held.frame);
  held.due = now + kLongestWait;
  waiting_.push_back(std::move(held));
}

void FaultQueue::DeliverAhead(const Frame& frame) {
  deliver_(frame);
  waiting_.remove_if([&](Held& held) {
    if (--held.overtakers > 0) return false;
    deliver_(held.frame);
    return true;
  });
}

}  // namespace urxe::link
