#include "emulator/check/snapshot.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "bazel/xxh3.h"

namespace urxe::check {
namespace {

constexpr uint64_t kSmallestBlock = 4096;
constexpr uint64_t kMostBlocks = 512;

}  // namespace

Snapshot::Snapshot(const memory::LocalBuffer& buffer, uint64_t length)
    : length_(length), block_(std::max(kSmallestBlock, std::bit_ceil(length) / kMostBlocks)) {
  if (length <= kSmallestBlock) {
    bytes_.resize(length);
    if (!buffer.Gather(0, bytes_)) length_ = 0;
    return;
  }
  checksums_.reserve(length / block_ + 1);
  for (uint64_t offset = 0; offset < length_; offset += block_) {
    const std::optional<uint64_t> checksum = ChecksumAt(buffer, offset);
    if (!checksum) length_ = 0;
    checksums_.push_back(checksum.value_or(0));
  }
}

std::optional<uint64_t> Snapshot::ChecksumAt(const memory::LocalBuffer& buffer,
                                             uint64_t offset) const {
  return buffer.Digest(offset, std::min(block_, length_ - offset), Xxh3);
}

std::optional<Snapshot::Change> Snapshot::Compare(const memory::LocalBuffer& buffer, uint64_t end) {
  while (compared_ < std::min(end, length_)) {
    const uint64_t first = std::exchange(compared_, std::min(length_, compared_ + block_));
    if (checksums_.empty()) {
      std::array<std::byte, kSmallestBlock> room;
      const std::span now = std::span(room).first(length_);
      if (!buffer.Gather(0, now) || std::memcmp(now.data(), bytes_.data(), length_) == 0) break;
      const uint64_t byte = std::ranges::mismatch(now, bytes_).in1 - now.begin();
      return Change{byte, byte};
    }
    const uint64_t before = checksums_[first / block_];
    if (ChecksumAt(buffer, first).value_or(before) != before)
      return Change{first, std::exchange(compared_, length_) - 1};
  }
  return std::nullopt;
}

}  // namespace urxe::check
