// The system calls on pages, made directly. The program, its allocator and its MPI library may all
// have hooks in libc's, and those take locks of their own.
#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace urxe {

inline size_t PageSize() { return getpagesize(); }

// Where to ask for a mapping of our own. Left to itself, the kernel would fill a hole that the
// program has just made, and means to map again with MAP_FIXED. This is far below its choices.
inline uintptr_t PlacementHint(size_t size) {
  constexpr uintptr_t kSpan = uintptr_t{16} << 30;
  static constinit std::atomic<uintptr_t> used;
  const uintptr_t library = reinterpret_cast<uintptr_t>(&used) & -kSpan;
  if (library <= 4 * kSpan) return 0;
  return library - 4 * kSpan + used.fetch_add((size + PageSize() - 1) & -PageSize()) % kSpan;
}

// These two return 0 if they fail.
inline uintptr_t MapZeroPages(size_t size) {
  return std::max(0L, syscall(SYS_mmap, PlacementHint(size), size, long{PROT_READ | PROT_WRITE},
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
