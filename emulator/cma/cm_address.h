// How the IP addresses of rdma_cm relate to a host's ports.
#pragma once

#include <cstdint>
#include <optional>

#include "emulator/link/route.h"
#include "emulator/run/run_state.h"

namespace urxe::cma {

struct CmAddress {
  wire::Address ip;
  uint16_t port = 0;
  uint32_t scope = 0;   // The interface of a link-local address.
  bool mapped = false;  // IPv4 in the form of IPv6, which rdma_cm takes for IPv6.
};

tl::unexpected<Refusal> NoInfiniBandAddresses();

// The port that has the address. Of several, the first whose device serves rdma_cm. Null if none
// has it, or for a loopback address if none of those does.
run::PortState* PortWith(const wire::Address& ip, run::HostState& host);
// The port that a packet to the address would leave by, or null.
run::PortState* PortTowards(const CmAddress& destination, run::HostState& host);

// Whether an id may be bound to it.
Result<> CheckLocal(const CmAddress& address, const run::PortState& port);

struct CmRoute {
  wire::Address source;
  std::optional<link::Hop> hop;  // Only to another host.
};

// ENODEV if it is not through this port. An id that has its device looks at no other interface.
Result<CmRoute> FindRoute(const CmAddress& destination, run::RunState& run,
                          const run::PortState& port, bool has_device);

// The default of RDMA_OPTION_ID_AFONLY.
bool IsFamilyOnlyByDefault(const wire::Address& ip);

// Loopback addresses work whatever the interface: they stand for its own.
wire::Address GidFor(const wire::Address& ip, const run::PortState& port);

}  // namespace urxe::cma
