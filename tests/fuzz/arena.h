// The only memory that fuzzed pointers lead to: a few pages, amid many that cannot be touched.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace urxe::fuzz::arena {

inline constexpr uint64_t kStart = 0x1000'0000;
inline constexpr uint64_t kSize = 0x1'0000;
inline constexpr uint64_t kEnd = kStart + kSize;

void Map();

inline std::span<std::byte> Bytes() { return {reinterpret_cast<std::byte*>(kStart), kSize}; }

// Null, a place in the arena, or one just past it. So is what remains if it is cut short.
constexpr uint64_t Address(uint64_t fuzzed) {
  return fuzzed == 0 ? 0 : kStart + (fuzzed - kStart) % (kSize + 0x1000);
}

// As many bytes from such an address as end among our pages, or wrap around.
constexpr uint64_t Length(uint64_t address, uint64_t fuzzed) {
  return address + fuzzed < address ? fuzzed : fuzzed % kStart;
}

}  // namespace urxe::fuzz::arena
