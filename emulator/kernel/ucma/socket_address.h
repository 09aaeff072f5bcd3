// Between the addresses of ucma's commands and a CmAddress. A sockaddr_in6 may hold a sockaddr_in.
#pragma once

#include <netinet/in.h>

#include <optional>

#include "emulator/cma/cm_address.h"
#include "kabi/ucma.h"

namespace urxe::kernel {

// 0 for a family that rdma_cm does not know.
uint16_t SizeOfFamily(sa_family_t family);

Result<cma::CmAddress> FromSocketAddress(const sockaddr_in6& address);
Result<cma::CmAddress> FromSocketAddress(const __kernel_sockaddr_storage& address, size_t size);

// Whether it is of AF_IB, and has neither a GID nor a port.
bool IsAnyInfiniBandAddress(const __kernel_sockaddr_storage& address, size_t size);

// Zeros for none.
sockaddr_in6 ToSocketAddress(const std::optional<cma::CmAddress>& address);

}  // namespace urxe::kernel
