// Work requests, as the input chooses them.
#pragma once

#include <cstdint>
#include <vector>

#include "tests/fuzz/station.h"
#include "tests/fuzz/zones.h"

namespace urxe::fuzz {

// Of a message: a word, nothing, or a few packets.
uint32_t PickLength(Input& input, const Station& station);
std::vector<rxe_sge> PickSges(Input& input, const Zones& zones, uint32_t length);

// Leaves `sges` for the caller to point to. A window is bound to its own zone, and inline data is
// in the local one.
kabi::SendRequest PickSend(Input& input, const Station& station, const Zones& zones,
                           uint32_t peer_qpn, std::vector<rxe_sge>& sges);

}  // namespace urxe::fuzz
