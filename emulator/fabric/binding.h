#pragma once

#include <cstdint>

#include "emulator/wire/address.h"

namespace urxe::fabric {

// An rdma_cm id's claim to a port.
struct Binding {
  uint32_t id;  // Of the member's choosing; never 0.
  uint16_t port_space;
  uint16_t port;          // 0 asks for a free one.
  wire::Address address;  // May be the wildcard of its family.
  bool reuse_address;
  bool family_only;  // RDMA_OPTION_ID_AFONLY, or its default.
  bool on_device;    // Any other address takes the port as a wildcard does.
  bool listening;
};

}  // namespace urxe::fabric
