#ifndef URXE_EMULATOR_KERNEL_UVERBS_IOCTL_H_
#define URXE_EMULATOR_KERNEL_UVERBS_IOCTL_H_

#include "emulator/kernel/uverbs/call.h"

namespace urxe::kernel::uverbs {

// Runs the RDMA_VERBS_IOCTL whose header the program has at `argument`.
Result<> RunIoctl(Call& call, uintptr_t argument);

}  // namespace urxe::kernel::uverbs

#endif  // URXE_EMULATOR_KERNEL_UVERBS_IOCTL_H_
