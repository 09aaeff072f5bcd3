#include "emulator/link/sent_frames.h"

#include <algorithm>
#include <functional>
#include <string_view>

namespace urxe::link {
namespace {

uint64_t HashOf(wire::Bytes bytes) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

// Of a train's packet with that index. The headers tell packets apart: they have the QP and the
// PSN, or a CM message's ids. A middle packet's PSN will do, whether or not a train carries it.
uint64_t FingerprintOf(const Frame& frame, uint32_t index) {
  constexpr size_t kHeaders = 64;
  constexpr size_t kUpToQpn = 8;
  constexpr size_t kPsnOffset = 9;
  constexpr uint64_t kLargeOdd = 0x9e3779b97f4a7c15;
  const wire::Opcode* opcode = wire::OpcodeByCode(wire::LoadBig<1>(frame.packet.data()));
  const bool middle = opcode != nullptr && opcode->position == wire::Position::kMiddle;
  const wire::Psn psn(wire::LoadBig<3>(&frame.packet[kPsnOffset]) + index);
  return HashOf(frame.packet.first(middle ? kUpToQpn : std::min(frame.packet.size(), kHeaders))) ^
         HashOf(std::as_bytes(std::span(frame.route.source.bytes))) ^ psn.Value() * kLargeOdd;
}

// Never 0, which is an unused place.
uint32_t MarkOf(uint64_t fingerprint) { return fingerprint >> 32 | 1; }

}  // namespace

void SentFrames::Add(const Frame& frame) {
  for (uint32_t i = 0; i < frame.count; ++i) {
    const uint64_t fingerprint = FingerprintOf(frame, i);
    Bucket& bucket = buckets_[fingerprint % buckets_.size()];
    bucket.marks[bucket.next++ % bucket.marks.size()] = MarkOf(fingerprint);
  }
}

bool SentFrames::Has(const Frame& frame) const {
  const uint64_t fingerprint = FingerprintOf(frame, 0);
  const auto& marks = buckets_[fingerprint % buckets_.size()].marks;
  return std::find(marks.begin(), marks.end(), MarkOf(fingerprint)) != marks.end();
}

}  // namespace urxe::link
