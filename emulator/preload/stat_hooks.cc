// The calls that ask about a file. libibverbs wants its device to be a character device.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cstring>

#include "emulator/preload/hook.h"
#include "emulator/preload/loader.h"
#include "emulator/preload/paths.h"

namespace urxe::preload {
namespace {

static_assert(sizeof(struct stat) == sizeof(struct stat64), "the aliases need a 64-bit system");

constexpr mode_t kDeviceMode = S_IFCHR | 0666;

void PoseAs(dev_t device, struct stat* status) {
  status->st_mode = kDeviceMode;
  status->st_rdev = device;
  status->st_size = 0;
}

void PoseAs(dev_t device, struct statx* status) {
  status->stx_mode = kDeviceMode;
  status->stx_rdev_major = major(device);
  status->stx_rdev_minor = minor(device);
  status->stx_size = 0;
}

// Before glibc 2.33 there are only these, which take the version of `struct stat` first.
constinit Next<int(int, const char*, struct stat*)> old_stat("__xstat");
constinit Next<int(int, const char*, struct stat*)> old_lstat("__lxstat");
constinit Next<int(int, int, struct stat*)> old_fstat("__fxstat");
constinit Next<int(int, int, const char*, struct stat*, int)> old_fstatat("__fxstatat");
const std::array<ResolveEarly, 4> kResolveOld{ResolveEarly(old_stat), ResolveEarly(old_lstat),
                                              ResolveEarly(old_fstat), ResolveEarly(old_fstatat)};
#ifdef __x86_64__
constexpr int kStatVersion = 1;
#else
constexpr int kStatVersion = 0;
#endif

template <typename Function, typename Old, typename... Args>
int RealStat(Next<Function>& next, Next<Old>& old, Args... args) {
  return next.Resolve() != nullptr ? next(args...) : old(kStatVersion, args...);
}

// An empty path asks about the descriptor.
template <typename Status, typename Call>
int Stat(int fd, const char* path, Status* status, Call real_stat) {
  if (const int failed = WithRealPath(fd, path, real_stat)) return failed;
  const kernel::Emulator* emulator = path == nullptr || *path == '\0' ? EmulatorFor(fd) : nullptr;
  if (const dev_t device =
          emulator != nullptr ? emulator->device_number(fd) : DeviceNumberOf(fd, path)) {
    PoseAs(device, status);
  }
  return 0;
}

// Not inlined, so that other paths do not pay for the buffer's stack.
template <typename Read>
[[gnu::noinline]] ssize_t ReadLinkInRun(int fd, const char* path, char* target, size_t size,
                                        Read&& read) {
  PathBuffer whole{};
  if (WithRealPath(fd, path, [&](const char* real) {
        return read(real, whole.data(), whole.size() - 1);
      }) < 0)
    return -1;
  Restore(whole.data());
  const size_t length = std::min(std::strlen(whole.data()), size);
  std::memcpy(target, whole.data(), length);
  return static_cast<ssize_t>(length);
}

template <typename Read>
ssize_t ReadLink(int fd, const char* path, char* target, size_t size, Read&& read) {
  return MayLeadIntoRun(path) && size != 0 ? ReadLinkInRun(fd, path, target, size, read)
                                           : read(path, target, size);
}

}  // namespace

URXE_HOOK(int, stat, (const char* path, struct stat* status)) {
  return Stat(AT_FDCWD, path, status,
              [&](const char* real) { return RealStat(next_stat, old_stat, real, status); });
}
URXE_ALIAS(stat64, stat);

URXE_HOOK(int, lstat, (const char* path, struct stat* status)) {
  return Stat(AT_FDCWD, path, status,
              [&](const char* real) { return RealStat(next_lstat, old_lstat, real, status); });
}
URXE_ALIAS(lstat64, lstat);

URXE_HOOK(int, fstat, (int fd, struct stat* status)) {
  return Stat(fd, "", status,
              [&](const char*) { return RealStat(next_fstat, old_fstat, fd, status); });
}
URXE_ALIAS(fstat64, fstat);

URXE_HOOK(int, fstatat, (int fd, const char* path, struct stat* status, int flags)) {
  return Stat(fd, path, status, [&](const char* real) {
    return RealStat(next_fstatat, old_fstatat, fd, real, status, flags);
  });
}
URXE_ALIAS(fstatat64, fstatat);

URXE_HOOK(int, statx, (int fd, const char* path, int flags, unsigned mask, struct statx* status)) {
  return Stat(fd, path, status,
              [&](const char* real) { return next_statx(fd, real, flags, mask, status); });
}

// Programs built against glibc before 2.33 call these.
URXE_EXPORT(int, __xstat, (int, const char* path, struct stat* status)) {
  return Hookstat(path, status);
}
URXE_ALIAS(__xstat64, __xstat);
URXE_EXPORT(int, __lxstat, (int, const char* path, struct stat* status)) {
  return Hooklstat(path, status);
}
URXE_ALIAS(__lxstat64, __lxstat);
URXE_EXPORT(int, __fxstat, (int, int fd, struct stat* status)) { return Hookfstat(fd, status); }
URXE_ALIAS(__fxstat64, __fxstat);
URXE_EXPORT(int, __fxstatat, (int, int fd, const char* path, struct stat* status, int flags)) {
  return Hookfstatat(fd, path, status, flags);
}
URXE_ALIAS(__fxstatat64, __fxstatat);

URXE_HOOK(int, access, (const char* path, int mode)) {
  return WithRealPath(AT_FDCWD, path, [&](const char* real) { return next_access(real, mode); });
}

URXE_HOOK(int, euidaccess, (const char* path, int mode)) {
  return WithRealPath(AT_FDCWD, path,
                      [&](const char* real) { return next_euidaccess(real, mode); });
}
URXE_ALIAS(eaccess, euidaccess);

URXE_HOOK(int, faccessat, (int fd, const char* path, int mode, int flags)) {
  return WithRealPath(fd, path,
                      [&](const char* real) { return next_faccessat(fd, real, mode, flags); });
}

URXE_HOOK(ssize_t, readlink, (const char* path, char* target, size_t size)) {
  return ReadLink(AT_FDCWD, path, target, size, next_readlink);
}

URXE_HOOK(ssize_t, readlinkat, (int fd, const char* path, char* target, size_t size)) {
  return ReadLink(fd, path, target, size, [&](const char* real, char* into, size_t room) {
    return next_readlinkat(fd, real, into, room);
  });
}

URXE_HOOK(ssize_t, __readlink_chk, (const char* path, char* target, size_t size, size_t room)) {
  return size <= room ? Hookreadlink(path, target, size)
                      : next___readlink_chk(path, target, size, room);
}

URXE_HOOK(ssize_t, __readlinkat_chk,
          (int fd, const char* path, char* target, size_t size, size_t room)) {
  return size <= room ? Hookreadlinkat(fd, path, target, size)
                      : next___readlinkat_chk(fd, path, target, size, room);
}

// `ls -l` asks these.
URXE_HOOK(ssize_t, getxattr, (const char* path, const char* name, void* value, size_t size)) {
  return WithRealPath(AT_FDCWD, path,
                      [&](const char* real) { return next_getxattr(real, name, value, size); });
}

URXE_HOOK(ssize_t, lgetxattr, (const char* path, const char* name, void* value, size_t size)) {
  return WithRealPath(AT_FDCWD, path,
                      [&](const char* real) { return next_lgetxattr(real, name, value, size); });
}

URXE_HOOK(ssize_t, listxattr, (const char* path, char* names, size_t size)) {
  return WithRealPath(AT_FDCWD, path,
                      [&](const char* real) { return next_listxattr(real, names, size); });
}

URXE_HOOK(ssize_t, llistxattr, (const char* path, char* names, size_t size)) {
  return WithRealPath(AT_FDCWD, path,
                      [&](const char* real) { return next_llistxattr(real, names, size); });
}

}  // namespace urxe::preload
