#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "emulator/wire/cm_message.h"

namespace urxe::fabric {

// The remote QP of each of a fabric's connections, by which a stale one is found. Linux has one
// such table for the host. This one is in memory that the members share, and has no lock, because
// any of them may be stopped or killed at any instant.
class RemoteQps {
 public:
  // A part of the QP's hash, above the id of its connection. 0 is free.
  using Slot = std::atomic<uint64_t>;

  // The connection that leads to the QP of this REQ or REP, or 0.
  wire::CommId Find(const wire::CmMessage& offer) const;
  // Store 0 in the result to take it out again. Null if the bucket is full: the QP is then not
  // recorded.
  Slot* Insert(const wire::CmMessage& offer, wire::CommId id);
  // Takes out the connections whose ids are of these ranges.
  void EraseRanges(std::span<const uint32_t> ranges);

 private:
  static constexpr int kBucketBits = 15;

  std::array<std::array<Slot, 8>, 1 << kBucketBits> buckets_;
};

}  // namespace urxe::fabric
