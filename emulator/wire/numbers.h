// The 24-bit numbers of a packet.
#pragma once

#include <cstdint>

namespace urxe::wire {

inline constexpr uint32_t kMask24 = 0xffffff;

enum class Qpn : uint32_t {};

inline constexpr Qpn kMulticastQpn{kMask24};

constexpr uint32_t Value(Qpn qpn) { return static_cast<uint32_t>(qpn); }

// A packet sequence number. It wraps, so it has distances but no order.
class Psn {
 public:
  constexpr Psn() = default;
  constexpr explicit Psn(uint64_t value) : value_(value & kMask24) {}

  constexpr uint32_t Value() const { return value_; }
  constexpr Psn operator+(uint64_t packets) const { return Psn(value_ + packets); }
  constexpr Psn Previous() const { return *this + kMask24; }
  // How far this is ahead of `other`, the shorter way round: -2^23 to 2^23 - 1.
  constexpr int32_t operator-(Psn other) const {
    return static_cast<int32_t>((value_ - other.value_) << 8) >> 8;
  }
  constexpr bool operator==(const Psn&) const = default;

 private:
  uint32_t value_ = 0;
};

}  // namespace urxe::wire
