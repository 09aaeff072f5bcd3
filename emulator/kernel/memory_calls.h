#pragma once

#include "emulator/kernel/emulator_api.h"

namespace urxe::kernel {

extern const MemoryCalls kMemoryCalls;

}  // namespace urxe::kernel
