#ifndef URXE_EMULATOR_MEMORY_PERSISTENT_MEMORY_H_
#define URXE_EMULATOR_MEMORY_PERSISTENT_MEMORY_H_

#include "emulator/memory/user_memory.h"

namespace urxe::memory {

// Whether all of the range is a shared mapping of files, which is what we can make persistent.
bool IsFileBacked(UserRange range);

}  // namespace urxe::memory

#endif  // URXE_EMULATOR_MEMORY_PERSISTENT_MEMORY_H_
