#include "emulator/link/faulty_lane.h"

#include <algorithm>

namespace urxe::link {

void FaultyLane::Carry(const Frame& frame, const Fate& fate, Time now) {
  if (fate.dropped) return;
  const bool delayed = fate.delay.count() > 0;
  if (fate.duplicated) Carry(frame, {.delay = fate.delay}, now);
  if (!delayed && !fate.flipped_bit && fate.overtakers == 0) return DeliverAhead(frame);

  Held held{frame, {frame.packet.begin(), frame.packet.end()}, fate.overtakers};
  held.frame.packet = held.bytes;
  if (fate.flipped_bit) {
    held.bytes[*fate.flipped_bit / 8 % held.bytes.size()] ^= std::byte{1} << *fate.flipped_bit % 8;
    held.frame.damaged = true;
  }
  if (!delayed) return Pass(std::move(held), now);
  if (delayed_.size() < kMostDelayed) delayed_.emplace(now + fate.delay, std::move(held));
}

Time FaultyLane::Deadline() const {
  return std::min(delayed_.empty() ? Time::max() : delayed_.begin()->first,
                  waiting_.empty() ? Time::max() : waiting_.front().due);
}

void FaultyLane::OnTimer(Time now) {
  while (!delayed_.empty() && delayed_.begin()->first <= now) {
    auto next = delayed_.extract(delayed_.begin());
    Pass(std::move(next.mapped()), next.key());
  }
  for (; !waiting_.empty() && waiting_.front().due <= now; waiting_.pop_front())
    deliver_(waiting_.front().frame);
}

void FaultyLane::VisitHeld(const std::function<bool(const Frame&)>& visit) const {
  bool more = true;
  for (auto held = delayed_.rbegin(); more && held != delayed_.rend(); ++held)
    more = visit(held->second.frame);
  for (auto held = waiting_.rbegin(); more && held != waiting_.rend(); ++held)
    more = visit(held->frame);
}

void FaultyLane::Pass(Held held, Time now) {
  if (held.overtakers == 0) return DeliverAhead(held.frame);
  held.due = now + kLongestWait;
  waiting_.push_back(std::move(held));
}

void FaultyLane::DeliverAhead(const Frame& frame) {
  deliver_(frame);
  waiting_.remove_if([&](Held& held) {
    if (--held.overtakers > 0) return false;
    deliver_(held.frame);
    return true;
  });
}

}  // namespace urxe::link
