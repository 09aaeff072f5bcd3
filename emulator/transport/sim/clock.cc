#include "emulator/transport/sim/clock.h"

#include <algorithm>
#include <utility>

namespace urxe::transport::sim {

void Clock::At(Time when, std::function<void()> event) {
  events_.emplace(std::max(when, now_), std::move(event));
}

bool Clock::Step() {
  if (events_.empty()) return false;
  const auto next = events_.extract(events_.begin());
  now_ = next.key();
  next.mapped()();
  return true;
}

void Clock::RunFor(Duration span) {
  const Time end = now_ + span;
  while (!events_.empty() && events_.begin()->first <= end) Step();
  now_ = end;
}

}  // namespace urxe::transport::sim
