#ifndef URXE_EMULATOR_SYSCALLS_UVERBS_IOCTL_H_
#define URXE_EMULATOR_SYSCALLS_UVERBS_IOCTL_H_

#include "emulator/syscalls/uverbs_call.h"

namespace urxe::syscalls::uverbs {

// Runs the RDMA_VERBS_IOCTL whose header the program has at `argument`.
Result<> RunIoctl(Call& call, uintptr_t argument);

}  // namespace urxe::syscalls::uverbs

#endif  // URXE_EMULATOR_SYSCALLS_UVERBS_IOCTL_H_
