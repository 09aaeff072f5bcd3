#pragma once

#include "emulator/wire/cm_message.h"
#include "tests/fuzz/input.h"

namespace urxe::fuzz {

// Of any kind, and valid. A request is for the port on which a CmProgram listens.
wire::CmMessage PickCmMessage(Input& input);
// The packet, perhaps with a few words changed.
Data Spoiled(Input& input, const wire::CmMessage& message);

}  // namespace urxe::fuzz
