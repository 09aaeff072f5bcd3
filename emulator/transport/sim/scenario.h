#pragma once

#include <cstdint>
#include <string>

#include <tl/expected.hpp>

#include "emulator/transport/sim/journal.h"

namespace urxe::transport::sim {

// Joins two processes by some QPs and a faulty link, plays random scripts in both directions, and
// adds what happened to the tally. Fails with the first broken rule.
tl::expected<void, std::string> Simulate(uint64_t seed, Tally& tally, bool tracing = false);

// The line that reports a seed's failure, and says how to repeat it.
std::string Complaint(uint64_t seed, std::string_view failure);

}  // namespace urxe::transport::sim
