#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <map>
#include <vector>

#include "emulator/link/frame.h"
#include "emulator/os/time.h"

namespace urxe::link {

// The faults to apply to one frame.
struct Impairment {
  bool Any() const {
    return dropped || duplicated || flipped_bit || overtakers != 0 || delay.count() > 0;
  }

  bool dropped = false;
  bool duplicated = false;
  std::optional<uint64_t> flipped_bit;  // Modulo the packet's size.
  unsigned overtakers = 0;              // So many later frames go first.
  std::chrono::nanoseconds delay{};
};

// Drops, duplicates, corrupts, reorders and delays the frames of one direction, as netem does. It
// reads no clock.
class FaultQueue {
 public:
  // Must not call back into this object.
  using Deliver = std::function<void(const Frame&)>;

  // The longest that a frame waits to be overtaken.
  static constexpr auto kLongestWait = std::chrono::milliseconds(1);
  // Further frames are dropped, as by a switch whose buffer is full.
  static constexpr size_t kMostDelayed = 1 << 14;

  explicit FaultQueue(Deliver deliver) : deliver_(std::move(deliver)) {}

  void Carry(const Frame& frame, const Impairment& impairment, Time now);
  Time Deadline() const;
  void OnTimer(Time now);

  bool Empty() const { return delayed_.empty() && waiting_.empty(); }
  // The newest first, for as long as `visit` returns true.
  void VisitHeld(const std::function<bool(const Frame&)>& visit) const;

 private:
  struct Held {
    Frame frame;  // Points into `bytes`.
    std::vector<std::byte> bytes;
    unsigned overtakers;
    Time due;
  };

  void Pass(Held held, Time now);
  void DeliverAhead(const Frame& frame);

  Deliver deliver_;
  std::multimap<Time, Held> delayed_;
  std::list<Held> waiting_;  // To be overtaken.
};

}  // namespace urxe::link
