// The file in which the processes under `urxe check` note their findings.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "emulator/check/kind.h"

namespace urxe::check {

// Values by their hash. It has no lock, since any process may be stopped or killed at any instant.
template <typename Value, uint32_t kSize>
struct SharedSet {
  struct Slot {
    std::atomic<uint64_t> hash;  // 0 while it is free.
    std::atomic<int64_t> count;
    std::atomic<uint8_t> filled;
    Value value;
  };

  // Returns the index of the hash's slot, which `fill` fills if it is new. Empty if there is no
  // room.
  template <typename Fill>
  std::optional<uint32_t> Add(uint64_t hash, Fill fill) {
    constexpr uint32_t kMostProbes = 256;
    hash |= uint64_t{1} << 63;
    for (uint32_t probe = 0; probe < kMostProbes; ++probe) {
      const uint32_t index = (hash + probe) % kSize;
      uint64_t found = slots[index].hash;
      if (found == 0 && slots[index].hash.compare_exchange_strong(found, hash)) {
        fill(slots[index].value);
        slots[index].filled = 1;
        return index;
      }
      if (found == hash) return index;
    }
    return std::nullopt;
  }

  // Null unless that slot has been filled.
  const Value* At(uint32_t index) const {
    return index < kSize && slots[index].filled != 0 ? &slots[index].value : nullptr;
  }

  std::array<Slot, kSize> slots;
};

using ModulePath = std::array<char, 1024>;

struct Frame {
  uint64_t module : 16;  // One more than its index, or 0 for code that is in no file.
  uint64_t offset : 48;  // Of a byte of the instruction, as the module's own addresses go.
};
// From the innermost. The unused frames are zero.
using Stack = std::array<Frame, 24>;
// One more than an index.
enum class StackId : uint16_t { kUnknown };

struct Place {
  Role role;
  StackId stack;
};

struct Finding {
  Kind kind;
  uint8_t provisional;  // Its count may fall again while its process lives.
  uint32_t order;
  int32_t process;
  std::array<Place, 4> places;
  std::array<char, 256> message;
};

struct FindingLog {
  static constexpr uint32_t kStacks = 1 << 15;
  using Findings = SharedSet<Finding, 1 << 11>;

  uint32_t id;  // Random.
  std::atomic<uint32_t> next_order;
  std::atomic<uint32_t> lacks_stacks;
  std::atomic<int64_t> dropped;  // Findings for which there was no room.
  SharedSet<ModulePath, 1 << 9> modules;
  SharedSet<Stack, kStacks> stacks;
  Findings findings;
  Findings leaks;  // Apart, since every object is one for as long as it lives.
};

}  // namespace urxe::check
