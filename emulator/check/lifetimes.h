#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <unordered_map>

#include "emulator/check/reporting.h"

namespace urxe::check {

// The rules about creating and destroying, for objects that the program knows by one set of
// handles.
class Lifetimes {
 public:
  enum class Use { kOther, kDestroying };

  // `name` is as in "CQ", and outlives this. Both return where they were called.
  StackId OnCreated(uint64_t handle, std::string_view name);
  StackId OnDestroyed(uint64_t handle);
  // Its destruction has failed with EBUSY.
  void OnBusy(uint64_t handle);
  // False, after a finding, if the handle is that of an object that has been destroyed lately.
  bool CheckAlive(uint64_t handle, Use use) const;

 private:
  struct Life {
    std::string_view name;
    StackId created;
    StackId destroyed = StackId::kUnknown;
    uint64_t death = 0;  // Counts from 1.
    Suspicion leak;
    Suspicion busy;
  };

  std::unordered_map<uint64_t, Life> lives_;
  std::deque<uint64_t> dead_;
  uint64_t deaths_ = 0;
};

// The program is using a context that it has closed, or one of its objects.
void OnUsedAfterClose(StackId closed);

// How many destroyed objects of each sort are remembered.
inline constexpr size_t kMostDead = 4096;

}  // namespace urxe::check
