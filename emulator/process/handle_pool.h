#pragma once

#include <cstdint>
#include <set>

namespace urxe::process {

// Gives out the lowest free number: librdmacm indexes an array with them.
class HandlePool {
 public:
  uint32_t Take() {
    return returned_.empty() ? next_++ : returned_.extract(returned_.begin()).value();
  }
  void Return(uint32_t handle) { returned_.insert(handle); }
  bool InUse(uint32_t handle) const { return handle < next_ && !returned_.contains(handle); }

 private:
  uint32_t next_ = 0;
  std::set<uint32_t> returned_;
};

}  // namespace urxe::process
