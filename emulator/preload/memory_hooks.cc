// The calls that take pages away. While no page is pinned, each costs one load.
#include "emulator/preload/memory_hooks.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include <cstdarg>

#include "emulator/os/annotations.h"
#include "emulator/preload/hook.h"
#include "emulator/preload/loader.h"

namespace urxe::preload {
namespace {

std::atomic<bool> any_pin;
bool glibc_allocates;

const kernel::MemoryCalls* Watcher() {
  return any_pin.load(std::memory_order_relaxed) ? LoadedEmulator()->memory : nullptr;
}

// Other allocators give pages back by munmap or madvise, which have their own hooks.
const kernel::MemoryCalls* WatcherOf(const void* block) {
  const kernel::MemoryCalls* watcher = Watcher();
  return watcher != nullptr && block != nullptr && glibc_allocates ? watcher : nullptr;
}

template <typename Call>
kernel::RealCall AsRealCall(const Call& call) {
  return {[](const void* context) { return (*static_cast<const Call*>(context))(); }, &call};
}

void LoweringBreak(uintptr_t to, uintptr_t from) {
  const uintptr_t first = (to + getpagesize() - 1) & -static_cast<uintptr_t>(getpagesize());
  const auto* watcher = Watcher();
  // The kernel ignores a break below the heap, where nothing is mapped.
  if (watcher != nullptr && first < from &&
      msync(reinterpret_cast<void*>(first), from - first, MS_ASYNC) == 0)
    watcher->unmapping(reinterpret_cast<void*>(first), from - first);
}

// dlsym does not find the functions of libc_malloc_debug.so, which have this version alone.
#ifdef __x86_64__
constexpr const char* kFirstVersion = "GLIBC_2.2.5";
#else
constexpr const char* kFirstVersion = "GLIBC_2.17";
#endif

}  // namespace

URXE_HOOK(int, munmap, (void* start, size_t size)) {
  if (const auto* watcher = Watcher()) watcher->unmapping(start, size);
  return next_munmap(start, size);
}

URXE_HOOK(int, madvise, (void* start, size_t size, int advice)) {
  const auto* watcher = Watcher();
  if (watcher != nullptr && !watcher->advising(start, size, advice)) return 0;
  return next_madvise(start, size, advice);
}

URXE_HOOK(void*, mmap, (void* start, size_t size, int access, int flags, int fd, off_t offset)) {
  const auto call = [&] { return next_mmap(start, size, access, flags, fd, offset); };
  const auto* watcher = Watcher();
  if (watcher == nullptr || (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) != MAP_FIXED) return call();
  return watcher->map_over(start, size, AsRealCall(call));
}
URXE_ALIAS(mmap64, mmap);

URXE_HOOK(void*, mremap, (void* start, size_t old_size, size_t size, int flags, ...)) {
  va_list rest;
  va_start(rest, flags);
  void* target = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  const auto call = [&] { return next_mremap(start, old_size, size, flags, target); };
  const auto* watcher = Watcher();
  if (watcher == nullptr) return call();
  return watcher->remap(start, old_size, size, (flags & MREMAP_FIXED) != 0 ? target : nullptr,
                        AsRealCall(call));
}

URXE_HOOK(void*, shmat, (int id, const void* start, int flags)) {
  const auto call = [&] { return next_shmat(id, start, flags); };
  const auto* watcher = Watcher();
  shmid_ds segment{};
  if (watcher == nullptr || (flags & SHM_REMAP) == 0 || shmctl(id, IPC_STAT, &segment) != 0)
    return call();
  const uintptr_t rounding =
      (flags & SHM_RND) != 0 ? reinterpret_cast<uintptr_t>(start) % SHMLBA : 0;
  return watcher->map_over(static_cast<const char*>(start) - rounding, segment.shm_segsz,
                           AsRealCall(call));
}

URXE_HOOK(int, shmdt, (const void* start)) {
  if (const auto* watcher = Watcher()) watcher->detaching(start);
  return next_shmdt(start);
}

URXE_HOOK(void*, sbrk, (intptr_t increment)) {
  if (increment < 0) {
    const auto now = reinterpret_cast<uintptr_t>(next_sbrk(0));
    LoweringBreak(now + increment, now);
  }
  return next_sbrk(increment);
}

URXE_HOOK(int, brk, (void* end)) {
  LoweringBreak(reinterpret_cast<uintptr_t>(end), reinterpret_cast<uintptr_t>(next_sbrk(0)));
  return next_brk(end);
}

URXE_HOOK(void, free, (void* block), kFirstVersion) {
  if (!next_free.IsResolved()) {
    // dlsym frees the message of an earlier failure, which then leaks.
    [[gnu::tls_model("initial-exec")]] static thread_local volatile bool resolving;
    if (resolving) return;
    resolving = true;
    next_free.Resolve();
    resolving = false;
  }
  if (const auto* watcher = WatcherOf(block)) return watcher->free(block, next_free.Resolve());
  next_free(block);
}

URXE_HOOK(void*, realloc, (void* block, size_t size), kFirstVersion) {
  const auto* watcher = WatcherOf(block);
  if (watcher == nullptr) return next_realloc(block, size);
  if (size != 0) return watcher->reallocate(block, size, next_realloc.Resolve());
  Hookfree(block);
  return nullptr;
}

std::atomic<bool>& PrepareMemoryHooks() {
  glibc_allocates =
      RUNNING_ON_VALGRIND == 0 && IsInLibc(reinterpret_cast<void*>(next_free.Resolve()));
  return any_pin;
}

}  // namespace urxe::preload
