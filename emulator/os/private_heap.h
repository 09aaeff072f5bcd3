#pragma once

#include <cstddef>

// A heap that shares no page with the program's. The emulator needs it for two reasons: it runs
// inside the program's allocator when that unmaps, and in children that have lost every page with a
// registered byte in it to MADV_DONTFORK.
namespace urxe::private_heap {

// Throws std::bad_alloc.
void* Allocate(size_t size, size_t alignment);
void Free(void* block) noexcept;

void BeforeFork();
void AfterFork();

}  // namespace urxe::private_heap
