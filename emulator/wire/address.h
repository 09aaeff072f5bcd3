#pragma once

#include <array>
#include <bit>
#include <compare>
#include <cstdint>
#include <string>

namespace urxe::wire {

inline constexpr uint16_t kRoceV2Port = 4791;

// An IP address in the form of a RoCEv2 GID: IPv6, or IPv4 as ::ffff:a.b.c.d.
struct Address {
  std::array<uint8_t, 16> bytes{};

  static Address FromV4(const void* four_bytes);
  static Address FromV6(const void* sixteen_bytes);
  static Address LoopbackV4();
  static Address LoopbackV6();

  bool IsV4() const;
  bool IsUnspecified() const;
  bool IsLoopback() const;
  bool IsLinkLocal() const;
  bool IsMulticast() const;
  std::string Text() const;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the defaulted operator.
  auto operator<=>(const Address&) const = default;
  // Each packet meets several of these, and the default would call memcmp.
  bool operator==(const Address& other) const {
    using Words = std::array<uint64_t, 2>;
    const auto [high, low] = std::bit_cast<Words>(bytes);
    const auto [other_high, other_low] = std::bit_cast<Words>(other.bytes);
    return high == other_high && low == other_low;
  }
};

// The source and destination of a packet, with the fields of the IP header that a sender chooses.
struct Route {
  Address source;
  Address destination;
  uint8_t traffic_class = 0;
  uint8_t hop_limit = 0;  // 0 leaves it to the host.

  Route Reversed() const { return {destination, source, traffic_class}; }
  bool operator==(const Route&) const = default;
};

}  // namespace urxe::wire
