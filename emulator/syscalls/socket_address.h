// Between the sockaddr_in6 of ucma's commands, which may hold a sockaddr_in, and a CmAddress.
#ifndef URXE_EMULATOR_SYSCALLS_SOCKET_ADDRESS_H_
#define URXE_EMULATOR_SYSCALLS_SOCKET_ADDRESS_H_

#include <netinet/in.h>

#include <optional>

#include "emulator/device/cm_address.h"

namespace urxe::syscalls {

// Empty unless its family is AF_INET or AF_INET6.
std::optional<device::CmAddress> FromSocketAddress(const sockaddr_in6& address);

// Zeros for none.
sockaddr_in6 ToSocketAddress(const std::optional<device::CmAddress>& address);

}  // namespace urxe::syscalls

#endif  // URXE_EMULATOR_SYSCALLS_SOCKET_ADDRESS_H_
