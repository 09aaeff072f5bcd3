// How the IP addresses of rdma_cm relate to a device's port.
#ifndef URXE_EMULATOR_DEVICE_CM_ADDRESS_H_
#define URXE_EMULATOR_DEVICE_CM_ADDRESS_H_

#include <cstdint>

#include "emulator/device/run_state.h"

namespace urxe::device {

struct CmAddress {
  wire::Address ip;
  uint16_t port = 0;
  uint32_t scope = 0;  // The interface of a link-local address.
};

tl::unexpected<Refusal> NoInfiniBandAddresses();

// Whether an id may be bound to it.
Result<> CheckLocal(const CmAddress& address, const PortState& port);

// The source address that leads to the destination. ENODEV if that is not through this port.
Result<wire::Address> SourceFor(const CmAddress& destination, const PortState& port);

// Loopback addresses work whatever the interface: they stand for its own.
wire::Address GidFor(const wire::Address& ip, const PortState& port);

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_CM_ADDRESS_H_
