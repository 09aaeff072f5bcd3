// The calls on descriptors.
#include <fcntl.h>

#include <cstdarg>

#include <linux/close_range.h>

#include "emulator/syscalls/preload/hook.h"
#include "emulator/syscalls/preload/loader.h"
#include "emulator/syscalls/preload/transfer.h"

namespace urxe::preload {
namespace {

int Duplicated(int from, int to) {
  const syscalls::Emulator* emulator =
      EmulatorFor(from) != nullptr ? EmulatorFor(from) : EmulatorFor(to);
  if (emulator != nullptr && to >= 0 && to != from) emulator->duplicated(from, to);
  return to;
}

}  // namespace

URXE_HOOK(ssize_t, read, (int fd, void* buffer, size_t size)) {
  return Transfer(
      fd, [&](const syscalls::Emulator& emulator) { return emulator.read(fd, buffer, size); },
      [&] { return next_read(fd, buffer, size); });
}

URXE_HOOK(ssize_t, __read_chk, (int fd, void* buffer, size_t size, size_t room)) {
  return EmulatorFor(fd) != nullptr && size <= room ? Hookread(fd, buffer, size)
                                                    : next___read_chk(fd, buffer, size, room);
}

URXE_HOOK(ssize_t, write, (int fd, const void* buffer, size_t size)) {
  return Transfer(
      fd, [&](const syscalls::Emulator& emulator) { return emulator.write(fd, buffer, size); },
      [&] { return next_write(fd, buffer, size); });
}

URXE_HOOK(int, ioctl, (int fd, unsigned long request, ...)) {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  const auto emulated = [&](const syscalls::Emulator& emulator) {
    // The kernel takes 32 bits, and a caller that passes an int extends its sign.
    return emulator.ioctl(fd, static_cast<uint32_t>(request), argument);
  };
  return static_cast<int>(
      Transfer(fd, emulated, [&] { return next_ioctl(fd, request, argument); }));
}

URXE_HOOK(int, close, (int fd)) {
  if (const syscalls::Emulator* emulator = EmulatorFor(fd)) emulator->closing(fd, fd);
  return next_close(fd);
}

URXE_HOOK(int, close_range, (unsigned first, unsigned last, int flags)) {
  const syscalls::Emulator* emulator = LoadedEmulator();
  if (emulator != nullptr && (flags & CLOSE_RANGE_CLOEXEC) == 0) emulator->closing(first, last);
  return next_close_range(first, last, flags);
}

URXE_HOOK(void, closefrom, (int first)) {
  if (const syscalls::Emulator* emulator = LoadedEmulator())
    emulator->closing(first > 0 ? first : 0, UINT_MAX);
  next_closefrom(first);
}

URXE_HOOK(int, dup, (int fd)) { return Duplicated(fd, next_dup(fd)); }
URXE_HOOK(int, dup2, (int fd, int to)) { return Duplicated(fd, next_dup2(fd, to)); }
URXE_HOOK(int, dup3, (int fd, int to, int flags)) {
  return Duplicated(fd, next_dup3(fd, to, flags));
}

URXE_HOOK(int, fcntl, (int fd, int command, ...)) {
  va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  const int result = next_fcntl(fd, command, argument);
  return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? Duplicated(fd, result) : result;
}
URXE_ALIAS(fcntl64, fcntl);

}  // namespace urxe::preload
