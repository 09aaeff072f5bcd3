#include "emulator/syscalls/socket_address.h"

#include <cstring>

namespace urxe::syscalls {

std::optional<device::CmAddress> FromSocketAddress(const sockaddr_in6& address) {
  if (address.sin6_family == AF_INET6) {
    return device::CmAddress{wire::Address::FromV6(&address.sin6_addr), ntohs(address.sin6_port),
                             address.sin6_scope_id};
  }
  if (address.sin6_family != AF_INET) return std::nullopt;
  sockaddr_in v4;
  std::memcpy(&v4, &address, sizeof(v4));
  return device::CmAddress{wire::Address::FromV4(&v4.sin_addr), ntohs(v4.sin_port)};
}

sockaddr_in6 ToSocketAddress(const std::optional<device::CmAddress>& address) {
  sockaddr_in6 result{};
  if (!address) return result;
  if (address->ip.IsV4()) {
    sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(address->port)};
    std::memcpy(&v4.sin_addr, &address->ip.bytes[12], sizeof(v4.sin_addr));
    std::memcpy(&result, &v4, sizeof(v4));
  } else {
    result = {.sin6_family = AF_INET6,
              .sin6_port = htons(address->port),
              .sin6_scope_id = address->scope};
    std::memcpy(&result.sin6_addr, address->ip.bytes.data(), sizeof(result.sin6_addr));
  }
  return result;
}

}  // namespace urxe::syscalls
