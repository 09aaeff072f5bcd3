// The system calls on pages, made directly. The program, its allocator and its MPI library may all
// have hooks in libc's, and those take locks of their own.
#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace urxe {

inline size_t PageSize() { return getpagesize(); }

// These two return 0 if they fail.
inline uintptr_t MapZeroPages(size_t size) {
  return std::max(0L, syscall(SYS_mmap, 0L, size, long{PROT_READ | PROT_WRITE},
                              long{MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE}, -1L, 0L));
}

inline uintptr_t RemapPages(uintptr_t from, size_t old_size, size_t size, long flags,
                            uintptr_t to = 0) {
  return std::max(0L, syscall(SYS_mremap, from, old_size, size, flags | MREMAP_MAYMOVE, to));
}

// Another address for the same pages. They must be of one shared mapping.
inline uintptr_t ViewPages(uintptr_t start, size_t size) { return RemapPages(start, 0, size, 0); }

inline void UnmapPages(uintptr_t start, size_t size) { syscall(SYS_munmap, start, size); }

}  // namespace urxe
