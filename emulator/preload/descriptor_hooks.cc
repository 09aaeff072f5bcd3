// The calls on descriptors.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cstdarg>

#include <linux/close_range.h>

#include "emulator/preload/hook.h"
#include "emulator/preload/loader.h"
#include "emulator/preload/protected_fds.h"
#include "emulator/preload/transfer.h"

namespace urxe::preload {
namespace {

int Duplicated(int from, int to) {
  const kernel::Emulator* emulator =
      EmulatorFor(from) != nullptr ? EmulatorFor(from) : EmulatorFor(to);
  if (emulator != nullptr && to >= 0 && to != from) emulator->duplicated(from, to);
  return to;
}

// Linux makes one call for each part of a device's readv or writev, until one falls short.
template <typename Call>
ssize_t ForEachPart(const kernel::Emulator& emulator, const iovec* parts, int count, Call call) {
  if (count < 0 || count > IOV_MAX) return AsLibcResult(-EINVAL);
  ssize_t total = 0;
  for (int i = 0; i < count; ++i) {
    iovec part{};
    if (!emulator.copy_in(&part, &parts[i], sizeof(part))) return AsLibcResult(-EFAULT);
    const ssize_t done = part.iov_len != 0 ? call(part) : 0;
    if (done < 0) return total != 0 ? total : done;
    total += done;
    if (static_cast<size_t>(done) != part.iov_len) break;
  }
  return total;
}

// Calls `close` for each part of the range between the protected descriptors, until that fails.
template <typename Close>
int CloseUnprotected(unsigned first, unsigned last, Close close) {
  if (first > last || first > INT_MAX) return close(first, last);
  for (int kept = 0; (kept = NextProtected(static_cast<int>(first))) >= 0; first = kept + 1) {
    if (static_cast<unsigned>(kept) > last) break;
    if (first < static_cast<unsigned>(kept) && close(first, kept - 1) != 0) return -1;
  }
  return first <= last ? close(first, last) : 0;
}

}  // namespace

URXE_HOOK(ssize_t, read, (int fd, void* buffer, size_t size)) {
  return Transfer(
      fd, [&](const kernel::Emulator& emulator) { return emulator.read(fd, buffer, size); },
      [&] { return next_read(fd, buffer, size); });
}

URXE_HOOK(ssize_t, __read_chk, (int fd, void* buffer, size_t size, size_t room)) {
  return EmulatorFor(fd) != nullptr && size <= room ? Hookread(fd, buffer, size)
                                                    : next___read_chk(fd, buffer, size, room);
}

URXE_HOOK(ssize_t, write, (int fd, const void* buffer, size_t size)) {
  return Transfer(
      fd, [&](const kernel::Emulator& emulator) { return emulator.write(fd, buffer, size); },
      [&] { return next_write(fd, buffer, size); });
}

URXE_HOOK(ssize_t, readv, (int fd, const iovec* parts, int count)) {
  const kernel::Emulator* emulator = EmulatorFor(fd);
  if (emulator == nullptr) return next_readv(fd, parts, count);
  msghdr message{.msg_iov = const_cast<iovec*>(parts), .msg_iovlen = static_cast<size_t>(count)};
  return Transfer(
      fd, [&](const kernel::Emulator&) { return emulator->netlink.receive(fd, &message, 0); },
      [&] {
        return ForEachPart(*emulator, parts, count,
                           [&](iovec part) { return Hookread(fd, part.iov_base, part.iov_len); });
      });
}

URXE_HOOK(ssize_t, writev, (int fd, const iovec* parts, int count)) {
  const kernel::Emulator* emulator = EmulatorFor(fd);
  if (emulator == nullptr) return next_writev(fd, parts, count);
  const msghdr message{.msg_iov = const_cast<iovec*>(parts),
                       .msg_iovlen = static_cast<size_t>(count)};
  return Transfer(
      fd, [&](const kernel::Emulator&) { return emulator->netlink.send(fd, &message); },
      [&] {
        return ForEachPart(*emulator, parts, count,
                           [&](iovec part) { return Hookwrite(fd, part.iov_base, part.iov_len); });
      });
}

URXE_HOOK(int, ioctl, (int fd, unsigned long request, ...)) {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (request == FIOCLEX && IsRunLock(fd)) return 0;
  const auto emulated = [&](const kernel::Emulator& emulator) {
    // The kernel takes 32 bits, and a caller that passes an int extends its sign.
    return emulator.ioctl(fd, static_cast<uint32_t>(request), argument);
  };
  return static_cast<int>(
      Transfer(fd, emulated, [&] { return next_ioctl(fd, request, argument); }));
}

URXE_HOOK(int, close, (int fd)) {
  if (IsProtected(fd)) return 0;
  if (const kernel::Emulator* emulator = EmulatorFor(fd)) emulator->closing(fd, fd);
  return next_close(fd);
}

static constinit Next<long(long, ...)> real_syscall("syscall");
static const ResolveEarly kResolveSyscall(real_syscall);

URXE_EXPORT(int, close_range, (unsigned first, unsigned last, int flags)) {
  const kernel::Emulator* emulator = LoadedEmulator();
  if (emulator != nullptr && (flags & CLOSE_RANGE_CLOEXEC) == 0) emulator->closing(first, last);
  return CloseUnprotected(first, last, [&](unsigned from, unsigned to) {
    return static_cast<int>(real_syscall(__NR_close_range, from, to, flags));
  });
}

URXE_HOOK(void, closefrom, (int first)) {
  first = std::max(first, 0);
  if (const kernel::Emulator* emulator = LoadedEmulator()) emulator->closing(first, UINT_MAX);
  CloseUnprotected(first, UINT_MAX, [](unsigned from, unsigned to) {
    if (to == UINT_MAX && next_closefrom.Resolve() != nullptr) {
      next_closefrom(static_cast<int>(from));
      return 0;
    }
    for (to = std::min<unsigned>(to, getdtablesize()); from <= to; ++from)
      next_close(static_cast<int>(from));
    return 0;
  });
}

// Programs that are older than glibc's close_range make that call themselves.
URXE_EXPORT(long, syscall, (long number, ...)) {
  va_list rest;
  va_start(rest, number);
  std::array<long, 6> with{};
  for (long& argument : with) argument = va_arg(rest, long);
  va_end(rest);
  if (number == __NR_close_range)
    return Hookclose_range(with[0], with[1], static_cast<int>(with[2]));
  if (number == SYS_close && IsProtected(static_cast<int>(with[0]))) return 0;
  return real_syscall(number, with[0], with[1], with[2], with[3], with[4], with[5]);
}

URXE_HOOK(int, dup, (int fd)) { return Duplicated(fd, next_dup(fd)); }

URXE_HOOK(int, dup2, (int fd, int to)) {
  if (fd != to && !Vacate(to)) return static_cast<int>(AsLibcResult(-EBUSY));
  return Duplicated(fd, next_dup2(fd, to));
}

URXE_HOOK(int, dup3, (int fd, int to, int flags)) {
  if (fd != to && !Vacate(to)) return static_cast<int>(AsLibcResult(-EBUSY));
  return Duplicated(fd, next_dup3(fd, to, flags));
}

URXE_HOOK(int, fcntl, (int fd, int command, ...)) {
  va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (command == F_SETFD && IsRunLock(fd)) return 0;
  const int result = next_fcntl(fd, command, argument);
  return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? Duplicated(fd, result) : result;
}
URXE_ALIAS(fcntl64, fcntl);

}  // namespace urxe::preload
