// The calls that load a library. The first two end in a tail call, because glibc searches the
// RUNPATH of whoever the return address belongs to.
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstring>

#include "emulator/preload/deep_binding.h"
#include "emulator/preload/hook.h"
#include "emulator/preload/loader.h"

namespace urxe::preload {
namespace {

// A provider serves the one libibverbs that loads it, so each further one gets a copy. Its
// descriptor stays open, or the next copy would have the same name.
const char* CopyOfProvider(const char* path) {
  const int original = open(path, O_RDONLY | O_CLOEXEC);
  const int copy = memfd_create("liburxe-provider.so", MFD_CLOEXEC);
  const bool copied = sendfile(copy, original, nullptr, INT_MAX) > 0;
  close(original);
  char* name = nullptr;
  return copied && asprintf(&name, "/proc/self/fd/%d", copy) > 0 ? name : path;
}

// Returns what to open.
[[gnu::noinline]] const char* PrepareToOpen(const char* path, int flags) {
  if (path == nullptr || RunDirectory() == nullptr) return path;
  // Not pthread_once: a constructor may come here, under the lock that another thread's turn needs.
  static std::atomic<bool> redirected;
  static std::atomic<const char*> obstacle;
  if ((flags & RTLD_DEEPBIND) != 0 && !redirected) {
    obstacle = RedirectGlibcSymbols();
    redirected = true;
  }
  static std::atomic<bool> has_provider;
  const bool is_provider =
      std::strstr(path, "/liburxe-rdmav") != nullptr && (flags & RTLD_NOLOAD) == 0;
  if (const char* library = is_provider ? obstacle.exchange(nullptr) : nullptr) {
    dprintf(STDERR_FILENO,
            "urxe: warning: what is opened with RTLD_DEEPBIND may not get the device, since %s "
            "wraps the same functions as urxe; run without it\n",
            library);
  }
  return is_provider && has_provider.exchange(true) ? CopyOfProvider(path) : path;
}

size_t CountModules(void* first) {
  size_t count = 0;
  for (const auto* module = static_cast<const link_map*>(first); module != nullptr;
       module = module->l_next)
    ++count;
  return count;
}

// A new namespace has its own glibc, and so gets its own copy of this library first.
struct Preloaded {
  // Once the program has nothing left in it.
  void CloseIfEmpty() {
    void* first = handle;
    if (first != nullptr && CountModules(first) == modules && handle.exchange(nullptr) == first)
      dlclose(first);
  }

  std::atomic<void*> handle;
  std::atomic<pthread_t> maker;
  size_t modules;
};
// By their ids. glibc has no more.
constinit std::array<Preloaded, 16> namespaces{};

[[gnu::noinline]] Lmid_t PreloadedNamespace(void* (*real)(Lmid_t, const char*, int)) {
  // The last dlmopen of this thread may have failed.
  for (Preloaded& each : namespaces) {
    if (each.maker == pthread_self()) each.CloseIfEmpty();
  }
  Lmid_t id = LM_ID_NEWLM;
  void* handle = real(id, InRun(kernel::kPreloadInRun).data(), RTLD_NOW);
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LMID, &id) != 0) return id;
  Preloaded& entry = namespaces[id % namespaces.size()];
  entry.modules = CountModules(handle);
  entry.maker = pthread_self();
  entry.handle = handle;
  return id;
}

}  // namespace

URXE_HOOK(void*, dlopen, (const char* path, int flags)) {
  return next_dlopen.Resolve()(PrepareToOpen(path, flags), flags);
}

URXE_HOOK(void*, dlmopen, (Lmid_t id, const char* path, int flags)) {
  if (id == LM_ID_NEWLM && RunDirectory() != nullptr)
    id = PreloadedNamespace(next_dlmopen.Resolve());
  return next_dlmopen.Resolve()(id, PrepareToOpen(path, flags), flags);
}

URXE_HOOK(int, dlclose, (void* handle)) {
  Lmid_t id = LM_ID_BASE;
  if (handle != nullptr &&
      std::ranges::any_of(namespaces, [](const Preloaded& each) { return each.handle != nullptr; }))
    dlinfo(handle, RTLD_DI_LMID, &id);
  const int result = next_dlclose(handle);
  if (result == 0) namespaces[id % namespaces.size()].CloseIfEmpty();
  return result;
}

}  // namespace urxe::preload
