#ifndef URXE_EMULATOR_FABRIC_SHM_DIRECTORY_H_
#define URXE_EMULATOR_FABRIC_SHM_DIRECTORY_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "emulator/link/udp_socket.h"

namespace urxe::fabric {

// A process that takes packets through shared memory. The low bits are its first range of QPNs,
// and the others set it apart from those who had that range before.
enum class Tenant : uint32_t { kNone };

constexpr uint32_t FirstRangeOf(Tenant tenant) {
  return static_cast<uint32_t>(tenant) % link::kRanges;
}

// Who can be reached through shared memory. The broker writes it, and tenants can only read it.
struct Directory {
  bool Has(Tenant tenant) const { return tenants[FirstRangeOf(tenant)] == tenant; }

  // Grows when a tenant has gone, or has been offered a ring.
  std::atomic<uint32_t> changes;
  // By range.
  std::array<std::atomic<Tenant>, link::kRanges> tenants;
  std::array<std::atomic<bool>, link::kRanges> has_offers;
};

}  // namespace urxe::fabric

#endif  // URXE_EMULATOR_FABRIC_SHM_DIRECTORY_H_
