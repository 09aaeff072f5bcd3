#pragma once

#include "emulator/kernel/emulator_api.h"

namespace urxe::kernel {

// As Emulator::library_calls.
const LibraryCalls* LibraryCallsIfChecked();

}  // namespace urxe::kernel
