#include "emulator/preload/protected_fds.h"

#include <fcntl.h>

#include <atomic>
#include <cerrno>

#include "emulator/kernel/file_identity.h"
#include "emulator/preload/loader.h"

namespace urxe::preload {
namespace {

using kernel::FileIdentity;

std::atomic<int> run_lock = -1;
FileIdentity state_file;

// The locks of outer runs, and whatever else was open, come first.
[[gnu::constructor]] void FindRunLock() {
  const int program_errno = errno;
  struct stat state {};
  if (RunDirectory() != nullptr && stat(InRun(kernel::kStateInRun).data(), &state) == 0) {
    state_file = {state.st_dev, state.st_ino};
    constexpr int kMostLookedAt = 8;
    for (int i = 0; i < kMostLookedAt && run_lock < 0; ++i) {
      if (FileIdentity::Of(kernel::kRunLockFd + i) == state_file) run_lock = kernel::kRunLockFd + i;
    }
  }
  errno = program_errno;
}

bool IsOwn(int fd) {
  return MarkOf(fd) == kernel::kOwnMark && LoadedEmulator() != nullptr &&
         LoadedEmulator()->next_own(fd) == fd;
}

}  // namespace

bool IsRunLock(int fd) { return fd >= 0 && fd == run_lock && FileIdentity::Of(fd) == state_file; }

bool IsProtected(int fd) { return IsRunLock(fd) || IsOwn(fd); }

int NextProtected(int first) {
  const int own = LoadedEmulator() != nullptr ? LoadedEmulator()->next_own(first) : -1;
  const int lock = run_lock;
  return lock >= first && (own < 0 || lock < own) && IsRunLock(lock) ? lock : own;
}

bool Vacate(int fd) {
  if (IsRunLock(fd)) run_lock = fcntl(fd, F_DUPFD, kernel::kRunLockFd);
  return !IsOwn(fd) || LoadedEmulator()->vacate(fd);
}

}  // namespace urxe::preload
