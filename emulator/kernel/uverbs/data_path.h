#pragma once

#include "kabi/urxe.h"

namespace urxe::kernel {

// The functions that our provider calls in place of rings and doorbells.
extern const kabi::DataPath kDataPath;

}  // namespace urxe::kernel
