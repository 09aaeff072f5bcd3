#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "emulator/run/host_state.h"

namespace urxe::fabric {

// How the QPs under `urxe check` are set up, so that each end of a connection can see the other. It
// is in memory that the members share, and like RemoteQps has no lock.
class QpDirectory {
 public:
  enum class Stage : uint8_t { kUnconnected, kConnected, kDisconnected };
  struct alignas(64) Entry {
    std::atomic<run::QpId> id;  // 0 while it is free.
    // The rest is valid once this has been stored.
    std::atomic<Stage> stage;
    uint8_t path_mtu;
    uint8_t max_dest_rd_atomic;
    std::atomic<bool> has_received;  // Its peer writes this, and `named_by`.
    wire::Qpn peer;
    std::atomic<run::QpId> named_by;
    uint32_t first_receive_psn;
    // Stacks, which mean something only to those that have the same log.
    uint32_t log;
    uint16_t created;
    uint16_t connected;
    // The latest rkeys that it has posted, each above the stack that did.
    std::array<std::atomic<uint64_t>, 3> rkeys;
  };

  // Null if there is none.
  Entry* Find(run::QpId id);
  // Null if the bucket is full. Store 0 in its `id` to take it out again.
  Entry* Insert(run::QpId id);
  void EraseRanges(std::span<const uint32_t> ranges);

 private:
  using Bucket = std::array<Entry, 8>;
  Bucket& BucketOf(run::QpId id) { return buckets_[static_cast<uint64_t>(id) % buckets_.size()]; }

  std::array<Bucket, 4093> buckets_;
};

}  // namespace urxe::fabric
