// The calls that open a path or look one up. What glibc opens on its own does not pass through
// open, so each such function has its hook.
#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "emulator/preload/hook.h"
#include "emulator/preload/loader.h"
#include "emulator/preload/paths.h"

namespace urxe::preload {
namespace {

template <typename RealOpen>
int Open(int directory, const char* path, int flags, RealOpen real_open) {
  const dev_t device = DeviceNumberOf(directory, path);
  if (device == 0 || (flags & (O_PATH | O_DIRECTORY)) != 0)
    return WithFreshPath(directory, path, real_open);
  const kernel::Emulator* emulator = LoadEmulator();
  return static_cast<int>(
      AsLibcResult(emulator != nullptr ? emulator->open(device, flags) : -ENODEV));
}

bool TakesMode(int flags) { return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE; }

using Filter = int (*)(const dirent*);
using Order = int (*)(const dirent**, const dirent**);
using GlobError = int (*)(const char*, int);

}  // namespace

URXE_HOOK(int, open, (const char* path, int flags, ...)) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = TakesMode(flags) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return Open(AT_FDCWD, path, flags,
              [&](const char* real) { return next_open(real, flags, mode); });
}
URXE_ALIAS(open64, open);

URXE_HOOK(int, openat, (int directory, const char* path, int flags, ...)) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = TakesMode(flags) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return Open(directory, path, flags,
              [&](const char* real) { return next_openat(directory, real, flags, mode); });
}
URXE_ALIAS(openat64, openat);

URXE_HOOK(int, __open_2, (const char* path, int flags)) {
  return Open(AT_FDCWD, path, flags, [&](const char* real) { return next___open_2(real, flags); });
}
URXE_ALIAS(__open64_2, __open_2);

URXE_HOOK(int, __openat_2, (int directory, const char* path, int flags)) {
  return Open(directory, path, flags,
              [&](const char* real) { return next___openat_2(directory, real, flags); });
}
URXE_ALIAS(__openat64_2, __openat_2);

URXE_HOOK(FILE*, fopen, (const char* path, const char* mode)) {
  return WithFreshPath(AT_FDCWD, path, [&](const char* real) { return next_fopen(real, mode); });
}
URXE_ALIAS(fopen64, fopen);

URXE_HOOK(FILE*, freopen, (const char* path, const char* mode, FILE* stream)) {
  return WithFreshPath(AT_FDCWD, path,
                       [&](const char* real) { return next_freopen(real, mode, stream); });
}
URXE_ALIAS(freopen64, freopen);

URXE_HOOK(DIR*, opendir, (const char* path)) {
  return WithRealPath(AT_FDCWD, path, [&](const char* real) { return next_opendir(real); });
}

URXE_HOOK(int, scandir, (const char* path, dirent*** entries, Filter filter, Order order)) {
  return WithRealPath(AT_FDCWD, path,
                      [&](const char* real) { return next_scandir(real, entries, filter, order); });
}
URXE_ALIAS(scandir64, scandir);

URXE_HOOK(int, scandirat,
          (int directory, const char* path, dirent*** entries, Filter filter, Order order)) {
  return WithRealPath(directory, path, [&](const char* real) {
    return next_scandirat(directory, real, entries, filter, order);
  });
}
URXE_ALIAS(scandirat64, scandirat);

URXE_HOOK(int, chdir, (const char* path)) {
  return WithRealPath(AT_FDCWD, path, [&](const char* real) { return next_chdir(real); });
}

URXE_HOOK(char*, getcwd, (char* buffer, size_t size)) {
  char* result = next_getcwd(buffer, size);
  if (result != nullptr) Restore(result);
  return result;
}

URXE_HOOK(char*, __getcwd_chk, (char* buffer, size_t size, size_t room)) {
  return size <= room ? Hookgetcwd(buffer, size) : next___getcwd_chk(buffer, size, room);
}

URXE_HOOK(int, glob, (const char* pattern, int flags, GlobError on_error, glob_t* found),
          "GLIBC_2.27") {
  if (HasRdmaName(pattern) && (flags & GLOB_ALTDIRFUNC) == 0) {
    // Through the hooks, so that the names found are those that the program knows.
    flags |= GLOB_ALTDIRFUNC;
    found->gl_opendir = [](const char* path) -> void* { return opendir(path); };
    found->gl_readdir = [](void* directory) { return readdir(static_cast<DIR*>(directory)); };
    found->gl_closedir = [](void* directory) { closedir(static_cast<DIR*>(directory)); };
    found->gl_stat = stat;
    found->gl_lstat = lstat;
  }
  return next_glob(pattern, flags, on_error, found);
}
URXE_ALIAS(glob64, glob);

URXE_HOOK(char*, realpath, (const char* path, char* resolved), "GLIBC_2.3") {
  char* result =
      WithRealPath(AT_FDCWD, path, [&](const char* real) { return next_realpath(real, resolved); });
  if (result != nullptr) Restore(result);
  return result;
}

URXE_HOOK(char*, __realpath_chk, (const char* path, char* resolved, size_t size)) {
  return size >= PATH_MAX ? Hookrealpath(path, resolved)
                          : next___realpath_chk(path, resolved, size);
}

URXE_EXPORT(char*, canonicalize_file_name, (const char* path)) {
  return Hookrealpath(path, nullptr);
}

}  // namespace urxe::preload
