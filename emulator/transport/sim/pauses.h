#pragma once

#include <chrono>

#include "emulator/transport/sim/node.h"
#include "emulator/transport/sim/random.h"

namespace urxe::transport::sim {

// When a program is free to post.
class Pauses {
 public:
  Pauses(Random& random, Node& node, unsigned chance)
      : random_(random), node_(node), chance_(chance) {}

  bool Over() const {
    return until_ <= node_.clock.Now() && !node_.stall.Covers(node_.clock.Now());
  }

  void MaybeTake() {
    if (!random_.Percent(chance_)) return;
    until_ = node_.clock.Now() +
             random_.UpTo(std::chrono::microseconds(random_.OneOf({20, 500, 10'000})));
    node_.At(until_, [] {});
  }

 private:
  Random& random_;
  Node& node_;
  unsigned chance_;
  Time until_;
};

}  // namespace urxe::transport::sim
