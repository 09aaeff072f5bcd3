// Big-endian fields of any width.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

namespace urxe::wire {

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

// gcc 12's std::ranges::copy would go byte by byte.
inline void Copy(Bytes from, std::byte* to) { std::copy(from.begin(), from.end(), to); }

template <size_t kWidth>
constexpr uint64_t LoadBig(const std::byte* at) {
  uint64_t value = 0;
#pragma GCC unroll 8
  for (size_t i = 0; i < kWidth; ++i) value = value << 8 | std::to_integer<uint64_t>(at[i]);
  return value;
}

template <size_t kWidth>
constexpr void StoreBig(std::byte* at, uint64_t value) {
#pragma GCC unroll 8
  for (size_t i = 0; i < kWidth; ++i) at[i] = static_cast<std::byte>(value >> 8 * (kWidth - 1 - i));
}

}  // namespace urxe::wire
