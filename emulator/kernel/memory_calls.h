#ifndef URXE_EMULATOR_KERNEL_MEMORY_CALLS_H_
#define URXE_EMULATOR_KERNEL_MEMORY_CALLS_H_

#include "emulator/kernel/emulator_api.h"

namespace urxe::syscalls {

extern const MemoryCalls kMemoryCalls;

}  // namespace urxe::syscalls

#endif  // URXE_EMULATOR_KERNEL_MEMORY_CALLS_H_
