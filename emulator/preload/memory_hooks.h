#pragma once

#include <atomic>

namespace urxe::preload {

// Returns the flag that turns the hooks on.
std::atomic<bool>& PrepareMemoryHooks();

}  // namespace urxe::preload
