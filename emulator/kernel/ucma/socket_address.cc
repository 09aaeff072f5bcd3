#include "emulator/kernel/ucma/socket_address.h"

#include <endian.h>

#include <cerrno>
#include <cstring>

namespace urxe::kernel {

uint16_t SizeOfFamily(sa_family_t family) {
  switch (family) {
    case AF_INET:
      return sizeof(sockaddr_in);
    case AF_INET6:
      return sizeof(sockaddr_in6);
    case AF_IB:
      return sizeof(kabi::InfiniBandAddress);
    default:
      return 0;
  }
}

Result<cma::CmAddress> FromSocketAddress(const sockaddr_in6& address) {
  if (address.sin6_family == AF_INET6) {
    const wire::Address ip = wire::Address::FromV6(&address.sin6_addr);
    return cma::CmAddress{ip, ntohs(address.sin6_port), address.sin6_scope_id, ip.IsV4()};
  }
  if (address.sin6_family != AF_INET)
    return Refuse(EINVAL, "the address is neither AF_INET nor AF_INET6");
  sockaddr_in v4;
  std::memcpy(&v4, &address, sizeof(v4));
  return cma::CmAddress{wire::Address::FromV4(&v4.sin_addr), ntohs(v4.sin_port)};
}

Result<cma::CmAddress> FromSocketAddress(const __kernel_sockaddr_storage& address, size_t size) {
  if (size != SizeOfFamily(address.ss_family))
    return Refuse(EINVAL, "an address of family {} cannot have {} bytes", address.ss_family, size);
  if (address.ss_family == AF_IB) return cma::NoInfiniBandAddresses();
  sockaddr_in6 ip;
  std::memcpy(&ip, &address, sizeof(ip));
  return FromSocketAddress(ip);
}

bool IsAnyInfiniBandAddress(const __kernel_sockaddr_storage& address, size_t size) {
  kabi::InfiniBandAddress ib;
  std::memcpy(static_cast<void*>(&ib), &address, sizeof(ib));
  return ib.family == AF_IB && size == sizeof(ib) && ib.gid == wire::Address().bytes &&
         (be64toh(ib.service_id & ib.service_id_mask) & UINT16_MAX) == 0;
}

sockaddr_in6 ToSocketAddress(const std::optional<cma::CmAddress>& address) {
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

}  // namespace urxe::kernel
