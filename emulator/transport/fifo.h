#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace urxe::transport {

// A queue that allocates only to grow. A deque would take the heap's lock for every other WQE.
template <typename T>
class Fifo {
 public:
  uint32_t Size() const { return size_; }
  T& operator[](uint32_t from_oldest) { return slots_[(oldest_ + from_oldest) & mask_]; }

  // Fill the vacant slot, which holds an old value, and then push it.
  T& Vacant() {
    if (size_ == slots_.size()) Grow();
    return (*this)[size_];
  }
  T& Push() { return (*this)[size_++]; }
  void Pop() {
    // Starting over keeps a short queue in a few cache lines.
    oldest_ = --size_ == 0 ? 0 : (oldest_ + 1) & mask_;
  }

 private:
  void Grow() {
    std::rotate(slots_.begin(), slots_.begin() + std::exchange(oldest_, 0), slots_.end());
    slots_.resize(std::max<size_t>(1, 2 * slots_.size()));
    mask_ = slots_.size() - 1;
  }

  std::vector<T> slots_;
  uint32_t mask_ = 0;
  uint32_t oldest_ = 0;
  uint32_t size_ = 0;
};

}  // namespace urxe::transport
