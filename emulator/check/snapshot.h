#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "emulator/memory/local_buffer.h"

namespace urxe::check {

// What a send's buffer held when it was posted: the bytes of a short one, and checksums of the
// blocks of a long one. It takes 4 KiB at most.
class Snapshot {
 public:
  // The first byte that differs is among these.
  struct Change {
    uint64_t first;
    uint64_t last;
  };

  // One of nothing, as is that of a buffer that cannot be read.
  Snapshot() = default;
  Snapshot(const memory::LocalBuffer& buffer, uint64_t length);

  // The bytes up to `end` are about to be sent. Each block is compared once, before its first byte
  // leaves: after that, the program may have learnt that it has. There is one change at most.
  std::optional<Change> Compare(const memory::LocalBuffer& buffer, uint64_t end);

 private:
  std::optional<uint64_t> ChecksumAt(const memory::LocalBuffer& buffer, uint64_t offset) const;

  uint64_t length_ = 0;
  uint64_t block_ = 0;
  uint64_t compared_ = 0;
  std::vector<std::byte> bytes_;
  std::vector<uint64_t> checksums_;
};

}  // namespace urxe::check
