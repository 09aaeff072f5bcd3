#include "emulator/link/sent_frames.h"

#include <algorithm>
#include <functional>
#include <string_view>

namespace urxe::link {
namespace {

uint64_t HashOf(wire::Bytes bytes) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

// The headers tell packets apart: they have the QP and the PSN, or a CM message's ids.
uint64_t FingerprintOf(const Frame& frame) {
  constexpr size_t kHeaders = 64;
  return HashOf(frame.packet.first(std::min(frame.packet.size(), kHeaders))) ^
         HashOf(std::as_bytes(std::span(frame.route.source.bytes)));
}

// Never 0, which is an unused place.
uint32_t MarkOf(uint64_t fingerprint) { return fingerprint >> 32 | 1; }

}  // namespace

void SentFrames::Add(const Frame& frame) {
  const uint64_t fingerprint = FingerprintOf(frame);
  Bucket& bucket = buckets_[fingerprint % buckets_.size()];
  bucket.marks[bucket.next++ % bucket.marks.size()] = MarkOf(fingerprint);
}

bool SentFrames::Has(const Frame& frame) const {
  const uint64_t fingerprint = FingerprintOf(frame);
  const auto& marks = buckets_[fingerprint % buckets_.size()].marks;
  return std::find(marks.begin(), marks.end(), MarkOf(fingerprint)) != marks.end();
}

}  // namespace urxe::link
