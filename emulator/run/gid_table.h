// A device's GID table: the port's addresses, in the layout of its profile.
#pragma once

#include <cstdint>
#include <optional>

#include "emulator/run/infiniband.h"

namespace urxe::run {

struct Gid {
  wire::Address address;  // Zero in an empty entry.
  bool version_1;         // On Ethernet only in name: what is sent from it is RoCE v2 too.
};

// The index is below gid_tbl_len.
inline Gid GidAt(const PortState& port, const Profile& profile, uint32_t index) {
  if (port.infiniband)
    return {index == 0 ? infiniband::GidAt(port.Address(), profile) : wire::Address{}, true};
  const bool paired = profile.gid_layout == GidLayout::kPaired;
  const uint32_t own = paired ? index / 2 : index;
  return {own < port.gids.size() ? port.gids[own] : wire::Address{}, paired && index % 2 == 0};
}

// The first that has the address, and is RoCE v2.
inline std::optional<uint8_t> GidIndexOf(const PortState& port, const Profile& profile,
                                         const wire::Address& address) {
  const std::optional<uint8_t> own = port.GidIndex(address);
  if (!own || profile.gid_layout == GidLayout::kPlain) return own;
  return 2 * *own + 1;
}

}  // namespace urxe::run
