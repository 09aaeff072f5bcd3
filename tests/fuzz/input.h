#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <limits>
#include <span>
#include <string>
#include <vector>

namespace urxe::fuzz {

using Data = std::vector<std::byte>;

template <typename T>
Data BytesOf(const T& value) {
  const auto bytes = std::as_bytes(std::span(&value, 1));
  return {bytes.begin(), bytes.end()};
}

inline void Append(Data& to, std::span<const std::byte> more) {
  to.insert(to.end(), more.begin(), more.end());
}

// The fuzzer's bytes, read as choices. Zeros, and what follows the last byte, choose what is valid,
// so every input starts deep and strays from there.
class Input {
 public:
  Input(const uint8_t* data, size_t size) : bytes_(data, size) {}

  bool More() { return bytes_.remaining_bytes() > 0; }
  std::string Rest() { return bytes_.ConsumeRemainingBytesAsString(); }

  template <typename T>
  T Any() {
    return static_cast<T>(bytes_.ConsumeIntegral<std::make_unsigned_t<T>>());
  }
  bool Either() { return bytes_.ConsumeBool(); }
  bool Rarely() { return Any<uint8_t>() >= 0xf0; }
  uint32_t Below(size_t bound) { return bytes_.ConsumeIntegralInRange<uint32_t>(0, bound - 1); }

  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return std::data(choices)[Below(choices.size())];
  }
  template <typename Choices>
  auto& Among(Choices& choices) {
    return choices[Below(std::size(choices))];
  }

  // Mostly the usual value; otherwise a neighbour of it, of zero or of a power of two, or any.
  template <typename T>
  T Near(T usual) {
    if (!Rarely()) return usual;
    const uint32_t way = Below(4);
    if (way == 3) return Any<T>();
    const uint64_t centre = way == 0 ? usual : way == 1 ? 0 : uint64_t{1} << Below(8 * sizeof(T));
    return static_cast<T>(centre + Any<int8_t>());
  }

  // Changes a few words, or mostly none.
  void Scribble(std::span<std::byte> bytes) {
    while (Rarely()) Strike(bytes);
  }
  template <typename T>
  T Scribbled(T value) {
    Scribble(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }
  // Scribbles, and may also cut it short or add zeros.
  void Spoil(Data& data) {
    if (Rarely()) data.resize(Below(data.size() + 32));
    Scribble(data);
  }

  // Changes one aligned word of 1 to 8 bytes.
  void Strike(std::span<std::byte> bytes) {
    if (bytes.empty()) return;
    const size_t width = size_t{1} << Below(4);
    const std::span rest = bytes.subspan(Below(bytes.size()) / width * width);
    const uint64_t word = Either() ? Any<uint64_t>() : Any<int8_t>();
    std::memcpy(rest.data(), &word, std::min(width, rest.size()));
  }

 private:
  FuzzedDataProvider bytes_;
};

}  // namespace urxe::fuzz
