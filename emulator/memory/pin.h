#pragma once

#include <atomic>
#include <utility>

#include "emulator/memory/dma_range.h"

namespace urxe::memory {

// Holds some of the program's pages, whatever happens to their addresses. See page_change.h.
class Pin {
 public:
  // Holds the pages that the range reaches now. An empty range needs no pin, and gets none.
  explicit Pin(const DmaRange& range);
  Pin(Pin&& other) noexcept : range_(std::exchange(other.range_, {})) {}
  Pin& operator=(Pin&& other) noexcept {
    std::swap(range_, other.range_);
    return *this;
  }
  ~Pin();

  // `flag` is set whenever the process has a pin.
  static void Signal(std::atomic<bool>& flag);
  // These two take no lock. No pin that exists now is above the newest.
  static PinId Newest();
  // False if no page has ever been pinned near the address.
  static bool MayBeNear(uintptr_t address);

  const DmaRange& Range() const { return range_; }
  // As memory::Persist. It needs no lock.
  Persisted Persist() const;

 private:
  DmaRange range_;
};

}  // namespace urxe::memory
