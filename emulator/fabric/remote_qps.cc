#include "emulator/fabric/remote_qps.h"

#include <algorithm>

#include "emulator/link/udp_socket.h"

namespace urxe::fabric {
namespace {

using wire::CommId;

// The top bits choose the bucket, and the low 32 are kept. Those differ between any two QPs of one
// device. QPs of two devices are taken for each other once in 2^47 times.
uint64_t Hash(const wire::CmMessage& offer) {
  constexpr uint64_t kGoldenRatio = 0x9e37'79b9'7f4a'7c15;
  const uint64_t device = (offer.guid ^ offer.guid >> 32) * kGoldenRatio;
  return ((device ^ device >> 32) + Value(offer.SenderQpn())) * kGoldenRatio;
}

CommId IdIn(uint64_t entry) { return CommId{static_cast<uint32_t>(entry)}; }

}  // namespace

CommId RemoteQps::Find(const wire::CmMessage& offer) const {
  const uint64_t hash = Hash(offer);
  for (const uint64_t entry : buckets_[hash >> (64 - kBucketBits)]) {
    if (entry != 0 && entry >> 32 == static_cast<uint32_t>(hash)) return IdIn(entry);
  }
  return {};
}

RemoteQps::Slot* RemoteQps::Insert(const wire::CmMessage& offer, CommId id) {
  const uint64_t hash = Hash(offer);
  for (Slot& slot : buckets_[hash >> (64 - kBucketBits)]) {
    uint64_t free = 0;
    if (slot.compare_exchange_strong(free, hash << 32 | static_cast<uint32_t>(id))) return &slot;
  }
  return nullptr;
}

void RemoteQps::EraseRanges(std::span<const uint32_t> ranges) {
  for (auto& bucket : buckets_) {
    for (Slot& slot : bucket) {
      const uint64_t entry = slot;
      if (entry != 0 && std::ranges::count(ranges, link::RangeOf(IdIn(entry))) > 0) slot = 0;
    }
  }
}

}  // namespace urxe::fabric
