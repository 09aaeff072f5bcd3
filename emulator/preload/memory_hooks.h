#ifndef URXE_EMULATOR_PRELOAD_MEMORY_HOOKS_H_
#define URXE_EMULATOR_PRELOAD_MEMORY_HOOKS_H_

#include <atomic>

namespace urxe::preload {

// Returns the flag that turns the hooks on.
std::atomic<bool>& PrepareMemoryHooks();

}  // namespace urxe::preload

#endif  // URXE_EMULATOR_PRELOAD_MEMORY_HOOKS_H_
