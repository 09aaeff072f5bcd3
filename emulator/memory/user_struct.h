// Structs that cross between the program's memory and ours.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "emulator/memory/user_memory.h"

namespace urxe::memory {

// What the bytes leave out reads as zero.
template <typename T>
T Padded(std::span<const std::byte> bytes) {
  T value{};
  std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof(T)),
              reinterpret_cast<std::byte*>(&value));
  return value;
}

template <typename T>
std::optional<T> LoadStruct(uintptr_t address) {
  T value{};
  if (!Load(address, std::as_writable_bytes(std::span(&value, 1)))) return std::nullopt;
  return value;
}

// What there is no room for is cut off.
template <typename T>
[[nodiscard]] bool StoreCut(UserRange to, const T& value) {
  return Store(to.start, std::as_bytes(std::span(&value, 1)).first(std::min(sizeof(T), to.size)));
}

}  // namespace urxe::memory
