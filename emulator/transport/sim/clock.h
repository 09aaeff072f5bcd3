#pragma once

#include <functional>
#include <map>

#include "emulator/transport/host.h"

namespace urxe::transport::sim {

// A span of time in which something does not work. By default it is empty.
struct Outage {
  Time from;
  Time until;

  bool Covers(Time time) const { return from <= time && time < until; }
  Time Postpone(Time time) const { return Covers(time) ? until : time; }
};

// Simulated time, which jumps from one event to the next.
class Clock {
 public:
  Time Now() const { return now_; }
  Duration Elapsed() const { return now_.time_since_epoch(); }

  // Events of the same instant run in the order of these calls.
  void At(Time when, std::function<void()> event);
  void After(Duration delay, std::function<void()> event) { At(now_ + delay, std::move(event)); }

  // Runs the next event. False if there is none.
  bool Step();
  void RunFor(Duration span);

 private:
  Time now_;
  std::multimap<Time, std::function<void()>> events_;
};

}  // namespace urxe::transport::sim
