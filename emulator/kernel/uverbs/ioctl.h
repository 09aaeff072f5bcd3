#pragma once

#include "emulator/kernel/uverbs/call.h"

namespace urxe::kernel::uverbs {

// Runs the RDMA_VERBS_IOCTL whose header the program has at `argument`.
Result<> RunIoctl(Call& call, uintptr_t argument);

}  // namespace urxe::kernel::uverbs
