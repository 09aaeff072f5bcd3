#pragma once

#include <cstdint>
#include <unordered_map>

#include "emulator/wire/packet.h"

namespace urxe::process {

// Gives objects 24-bit numbers from 1. A number is not soon used again, so a stale one finds
// nothing.
template <typename T>
class IdTable {
 public:
  uint32_t Add(T* object) {
    do {
      last_ = last_ % kHighest + 1;
    } while (wire::IsSharedSrq(last_) || !objects_.emplace(last_, object).second);
    return last_;
  }
  // The number must be one that Add does not give.
  uint32_t AddAs(T* object, uint32_t number) {
    return objects_.emplace(number, object).first->first;
  }
  void Remove(uint32_t number) { objects_.erase(number); }

  // Null if there is none.
  T* Find(uint32_t number) const {
    const auto found = objects_.find(number);
    return found == objects_.end() ? nullptr : found->second;
  }

 private:
  static constexpr uint32_t kHighest = 0xffffff;

  std::unordered_map<uint32_t, T*> objects_;
  uint32_t last_ = 0;
};

}  // namespace urxe::process
