#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

#include "emulator/check/finding_log.h"

namespace urxe::check {

// Tells where in the program the calling thread is. Any thread may call it, under any of our locks.
//
// Unwinding takes longer than a round trip. So it remembers where the return addresses lay, and
// knows a stack again by finding them in the same places.
class Stacks {
 public:
  explicit Stacks(FindingLog& log) : log_(log) {}

  StackId Here();
  void AfterForkInChild();

 private:
  struct Known {
    std::vector<std::pair<const uintptr_t*, uintptr_t>> return_addresses;
    StackId id;
  };

  StackId Unwind(uintptr_t frame);

  FindingLog& log_;
  std::mutex mutex_;
  std::unordered_multimap<uintptr_t, Known> known_;  // By the frame of Here.
};

}  // namespace urxe::check
