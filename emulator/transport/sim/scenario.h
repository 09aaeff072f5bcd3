#ifndef URXE_EMULATOR_TRANSPORT_SIM_SCENARIO_H_
#define URXE_EMULATOR_TRANSPORT_SIM_SCENARIO_H_

#include <cstdint>
#include <string>

#include <tl/expected.hpp>

namespace urxe::transport::sim {

struct Traffic {
  uint64_t sent = 0;    // Packets.
  uint64_t needed = 0;  // If nothing were repeated.
};

// For each seed, joins two processes by some QPs and a faulty link, and plays random scripts in
// both directions. Stops at the first broken rule, and says which and under what seed.
tl::expected<Traffic, std::string> Simulate(uint64_t first_seed, uint64_t seeds);

}  // namespace urxe::transport::sim

#endif  // URXE_EMULATOR_TRANSPORT_SIM_SCENARIO_H_
