#ifndef URXE_EMULATOR_KERNEL_UVERBS_DATA_PATH_H_
#define URXE_EMULATOR_KERNEL_UVERBS_DATA_PATH_H_

#include "kabi/urxe.h"

namespace urxe::kernel {

// The functions that our provider calls in place of rings and doorbells.
extern const kabi::DataPath kDataPath;

}  // namespace urxe::kernel

#endif  // URXE_EMULATOR_KERNEL_UVERBS_DATA_PATH_H_
