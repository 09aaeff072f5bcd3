#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "emulator/memory/user_memory.h"

namespace urxe::memory {

// A later pin has a higher id.
enum class PinId : uint32_t { kNone, kLast = UINT32_MAX };

// Bytes of an MR, as the device reaches them: in the pages that were pinned, wherever those are now
// and however they are protected. Without a pin they are whatever is at the address.
//
// The accesses are those of user_memory.h, on the whole range. They need a shard's lock.
struct DmaRange {
  DmaRange Part(size_t offset, size_t length) const { return {origin.Part(offset, length), pin}; }

  [[nodiscard]] bool Load(std::span<std::byte> to) const;
  [[nodiscard]] bool Store(std::span<const std::byte> from) const;
  bool CanStore() const;
  std::optional<uint64_t> Digest(Hash hash) const;
  std::optional<uint64_t> CompareSwap(uint64_t compare, uint64_t swap) const;
  std::optional<uint64_t> FetchAdd(uint64_t add) const;

  UserRange origin;  // Where they were when they were pinned.
  PinId pin = PinId::kNone;
};

}  // namespace urxe::memory
