#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <random>
#include <span>

#include "emulator/transport/host.h"

namespace urxe::transport::sim {

// Avoids the standard distributions, so that a seed means the same with every library.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  uint64_t Any() { return engine_(); }
  uint64_t Between(uint64_t low, uint64_t high) { return low + Any() % (high - low + 1); }
  bool Percent(unsigned chance) { return Any() % 100 < chance; }
  Duration UpTo(Duration most) { return Duration(Between(0, most.count())); }

  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Any() % choices.size()];
  }

  template <typename Range>
  auto& Among(Range& choices) {
    return choices[Any() % choices.size()];
  }

  void Fill(std::span<std::byte> bytes) {
    uint64_t state = Any();
    for (size_t at = 0; at < bytes.size(); at += sizeof(state)) {
      state = state * 6364136223846793005 + 1;
      const uint64_t word = state ^ state >> 32;
      if (bytes.size() - at >= sizeof(word)) {
        std::memcpy(&bytes[at], &word, sizeof(word));
      } else {
        std::memcpy(&bytes[at], &word, bytes.size() - at);
      }
    }
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace urxe::transport::sim
