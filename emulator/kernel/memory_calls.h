#ifndef URXE_EMULATOR_KERNEL_MEMORY_CALLS_H_
#define URXE_EMULATOR_KERNEL_MEMORY_CALLS_H_

#include "emulator/kernel/emulator_api.h"

namespace urxe::kernel {

extern const MemoryCalls kMemoryCalls;

}  // namespace urxe::kernel

#endif  // URXE_EMULATOR_KERNEL_MEMORY_CALLS_H_
