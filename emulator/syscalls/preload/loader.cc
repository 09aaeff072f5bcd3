#include "emulator/syscalls/preload/loader.h"

#include <dlfcn.h>
#include <pthread.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace urxe::preload {
namespace {

std::array<char, 1024> run_directory;
std::array<std::atomic<bool>, syscalls::kMostDescriptors> marks;
std::atomic<const syscalls::Emulator*> emulator;

// A copy, because programs clear their environment.
[[gnu::constructor]] void RememberRun() {
  const char* directory = std::getenv(syscalls::kRunVariable);
  if (directory != nullptr && std::strlen(directory) < run_directory.size()) {
    std::memcpy(run_directory.data(), directory, std::strlen(directory));
  }
}

void Load() {
  std::array<char, run_directory.size() + 64> path{};
  std::snprintf(path.data(), path.size(), "%s%s", run_directory.data(), syscalls::kEmulatorInRun);
  void* library = dlopen(path.data(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return;
  const auto attach =
      reinterpret_cast<syscalls::AttachFunction>(dlsym(library, syscalls::kAttachSymbol));
  const syscalls::Preloaded preloaded{run_directory.data(), marks.data(), RealSigaction};
  if (attach != nullptr) emulator = attach(&preloaded);
}

}  // namespace

const char* RunDirectory() {
  // The constructors of the program's libraries run before ours.
  if (run_directory[0] == '\0') RememberRun();
  return run_directory[0] == '\0' ? nullptr : run_directory.data();
}

const syscalls::Emulator* LoadedEmulator() { return emulator; }

const syscalls::Emulator* LoadEmulator() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  const int program_errno = errno;
  pthread_once(&once, Load);
  errno = program_errno;
  return emulator;
}

const syscalls::Emulator* EmulatorFor(int fd) {
  const bool marked =
      fd >= 0 && fd < syscalls::kMostDescriptors && marks[fd].load(std::memory_order_relaxed);
  return marked ? emulator.load() : nullptr;
}

long AsLibcResult(long result) {
  if (result >= 0) return result;
  errno = static_cast<int>(-result);
  return -1;
}

}  // namespace urxe::preload
