#include <dlfcn.h>
#include <sys/mman.h>

#include <cstring>

#include "emulator/syscalls/preload/hook.h"
#include "emulator/syscalls/preload/loader.h"

namespace urxe::preload {
namespace {

bool IsInLibibverbs(const void* code) {
  Dl_info library{};
  return dladdr(code, &library) != 0 && std::strstr(library.dli_fname, "libibverbs") != nullptr;
}

}  // namespace

// After ibv_fork_init, libibverbs hides registered pages from children, which then crash on
// whatever shares those pages. Netlink says that there is no need, but rdma-core 44 does not ask.
URXE_HOOK(int, madvise, (void* start, size_t size, int advice)) {
  if (advice == MADV_DONTFORK && RunDirectory() != nullptr &&
      IsInLibibverbs(__builtin_return_address(0)))
    return 0;
  return next_madvise(start, size, advice);
}

}  // namespace urxe::preload
