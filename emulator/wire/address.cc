#include "emulator/wire/address.h"

#include <arpa/inet.h>

#include <cstring>

namespace urxe::wire {
namespace {

constexpr std::array<uint8_t, 12> kV4Prefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

}  // namespace

Address Address::FromV4(const void* four_bytes) {
  Address address;
  std::memcpy(address.bytes.data(), kV4Prefix.data(), kV4Prefix.size());
  std::memcpy(&address.bytes[kV4Prefix.size()], four_bytes, 4);
  return address;
}

Address Address::FromV6(const void* sixteen_bytes) {
  Address address;
  std::memcpy(address.bytes.data(), sixteen_bytes, address.bytes.size());
  return address;
}

Address Address::LoopbackV4() {
  const uint32_t loopback = htonl(INADDR_LOOPBACK);
  return FromV4(&loopback);
}

Address Address::LoopbackV6() { return FromV6(&in6addr_loopback); }

bool Address::IsV4() const {
  return std::memcmp(bytes.data(), kV4Prefix.data(), kV4Prefix.size()) == 0;
}

bool Address::IsUnspecified() const {
  constexpr Address kAnyV4{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}};
  return *this == Address{} || *this == kAnyV4;
}

bool Address::IsLoopback() const { return IsV4() ? bytes[12] == 127 : *this == LoopbackV6(); }

bool Address::IsLinkLocal() const { return bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80; }

bool Address::IsMulticast() const { return IsV4() ? bytes[12] >> 4 == 0xe : bytes[0] == 0xff; }

std::string Address::Text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(IsV4() ? AF_INET : AF_INET6, &bytes[IsV4() ? kV4Prefix.size() : 0], text.data(),
            text.size());
  return text.data();
}

}  // namespace urxe::wire
