#include "emulator/preload/loader.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "emulator/os/annotations.h"
#include "emulator/preload/hook.h"
#include "emulator/preload/memory_hooks.h"

namespace urxe::preload {
namespace {

std::array<char, kLongestRunPath> run_directory;
std::array<kernel::Mark, kernel::kMostDescriptors> marks;
std::atomic<const kernel::Emulator*> emulator;
pthread_key_t first_thread;
bool has_key;
bool rings_by_faults;
std::atomic<bool> first_thread_ended;

// A copy, because programs clear their environment.
[[gnu::constructor]] void RememberRun() {
  const char* directory = std::getenv(kernel::kRunVariable);
  if (directory != nullptr && std::strlen(directory) < run_directory.size()) {
    std::memcpy(run_directory.data(), directory, std::strlen(directory));
  }
  const char* provider = std::getenv("RDMAV_DRIVERS");
  rings_by_faults = provider != nullptr && std::strcmp(provider, "mlx5") == 0;
}

void Complain(const char* cause) {
  if (access(InRun(kernel::kExplainInRun).data(), F_OK) == 0)
    dprintf(STDERR_FILENO, "urxe: the device cannot start (ENODEV): %s\n", cause);
}

void Load() {
  void* library = dlopen(InRun(kernel::kEmulatorInRun).data(), RTLD_NOW | RTLD_LOCAL);
  void* attach = library != nullptr ? dlsym(library, kernel::kAttachSymbol) : nullptr;
  if (attach == nullptr) return Complain(dlerror());
  const kernel::Preloaded preloaded{run_directory.data(), marks.data(), &PrepareMemoryHooks(),
                                    Complain};
  const auto* attached = reinterpret_cast<kernel::AttachFunction>(attach)(&preloaded);
  HappensBefore(&emulator);
  emulator = attached;
  if (attached != nullptr && first_thread_ended) attached->first_thread_ended();
}

// The key's destructor runs if that thread ends before the process does.
void WatchFirstThread() {
  if (!has_key) return;
  first_thread_ended = false;
  pthread_setspecific(first_thread, &first_thread);
}

void OnFirstThreadEnded(void* /*value*/) {
  first_thread_ended = true;
  if (const kernel::Emulator* loaded = LoadedEmulator()) loaded->first_thread_ended();
}

bool IsInFirstNamespace() {
  Dl_info info{};
  void* module = nullptr;
  Lmid_t id = LM_ID_BASE;
  if (dladdr1(&first_thread, &info, &module, RTLD_DL_LINKMAP) != 0)
    dlinfo(module, RTLD_DI_LMID, &id);
  return id == LM_ID_BASE;
}

// The emulator that has been made ready for this thread's fork.
[[gnu::tls_model("initial-exec")]] thread_local const kernel::Emulator* forking;

}  // namespace

// Behind pthread_atfork. The handlers that are registered first run closest to the fork.
URXE_HOOK(int, __register_atfork,
          (void (*before)(), void (*in_parent)(), void (*in_child)(), void* library)) {
  static std::atomic<bool> registered;
  if (!registered.exchange(true)) {
    void (*const lock)() = [] {
      if (forking != nullptr) forking->lock_pages();
    };
    void (*const unlock)() = [] {
      if (forking != nullptr) forking->unlock_pages();
    };
    next___register_atfork(lock, unlock, unlock, nullptr);
  }
  return next___register_atfork(before, in_parent, in_child, library);
}

namespace {

// Early, so that the program's own handlers run around ours and may call verbs. But after the
// allocator's, which the first allocation registers: a verb may allocate under our lock.
[[gnu::constructor]] void WatchForks() {
  void* volatile first_allocation = std::malloc(1);
  std::free(first_allocation);
  // After dlmopen, the keys of its glibc would be those that the first one has given out.
  has_key = IsInFirstNamespace() && pthread_key_create(&first_thread, OnFirstThreadEnded) == 0;
  WatchFirstThread();
  pthread_atfork(
      [] {
        const kernel::Emulator* loaded = LoadedEmulator();
        forking = loaded != nullptr && loaded->before_fork() ? loaded : nullptr;
      },
      [] {
        if (forking != nullptr) forking->after_fork_in_parent();
      },
      [] {
        WatchFirstThread();
        if (forking != nullptr) forking->after_fork_in_child();
      });
}

}  // namespace

const char* RunDirectory() {
  // The constructors of the program's libraries run before ours.
  if (run_directory[0] == '\0') RememberRun();
  return run_directory[0] == '\0' ? nullptr : run_directory.data();
}

bool RingsByFaults() { return RunDirectory() != nullptr && rings_by_faults; }

RunPath InRun(const char* name) {
  RunPath path{};
  std::snprintf(path.data(), path.size(), "%s%s", run_directory.data(), name);
  return path;
}

const kernel::Emulator* LoadedEmulator() {
  const kernel::Emulator* loaded = emulator;
  HappensAfter(&emulator);
  return loaded;
}

const kernel::Emulator* LoadEmulator() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  const int program_errno = errno;
  pthread_once(&once, Load);
  errno = program_errno;
  return LoadedEmulator();
}

// For liburxe-check.so.
URXE_EXPORT(const kernel::LibraryCalls*, urxe_library_calls, ()) {
  const kernel::Emulator* loaded = LoadedEmulator();
  return loaded != nullptr ? loaded->library_calls() : nullptr;
}

uint8_t MarkOf(int fd) {
  return fd >= 0 && fd < kernel::kMostDescriptors ? marks[fd].load(std::memory_order_relaxed) : 0;
}

const kernel::Emulator* EmulatorFor(int fd) {
  const uint8_t mark = MarkOf(fd);
  const bool marked = mark != 0 && mark != kernel::kOwnMark;
  return marked ? emulator.load() : nullptr;
}

long AsLibcResult(long result) {
  if (result >= 0) return result;
  errno = static_cast<int>(-result);
  return -1;
}

}  // namespace urxe::preload
