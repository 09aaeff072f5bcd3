#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "emulator/os/result.h"
#include "emulator/run/fault.h"

namespace urxe::launch {

// The packets that a name stands for: an operation such as write, an opcode such as write_last or
// 0x08, ack, nak, rnr_nak, cm, or a CM message such as rtu. Case does not matter.
Result<run::PacketKinds> PacketsNamed(std::string_view name);

// Those names, without the numbers.
std::vector<std::string> PacketNames();

}  // namespace urxe::launch
