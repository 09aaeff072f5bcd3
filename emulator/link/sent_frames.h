#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "emulator/link/frame.h"

namespace urxe::link {

// Fingerprints of the frames that some processes have sent lately, in memory that they share.
// Nothing in a packet names its sender, so this is how they recognise their own.
class SentFrames {
 public:
  // A train counts as its packets.
  void Add(const Frame& frame);
  bool Has(const Frame& frame) const;

 private:
  // A fingerprint stays for some 60,000 frames, far more than are ever in flight.
  struct Bucket {
    std::atomic<uint32_t> next;
    std::array<std::atomic<uint32_t>, 15> marks;
  };
  std::array<Bucket, 4096> buckets_;
};

}  // namespace urxe::link
