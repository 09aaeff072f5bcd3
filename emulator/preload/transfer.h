// A call on a descriptor that may be the emulator's.
#pragma once

#include <poll.h>
#include <sys/types.h>

#include <cerrno>

#include "emulator/preload/loader.h"

namespace urxe::preload {

// Waits in the real recv until the socket behind one of our descriptors is readable.
ssize_t AwaitSignal(int fd);

// The wait is here, outside the emulator. It honours signals and thread cancellation as
// a read from the kernel's device does.
template <typename Emulated, typename Real>
ssize_t Transfer(int fd, Emulated emulated, Real real) {
  const uint8_t mark = MarkOf(fd);
  const kernel::Emulator* emulator = EmulatorFor(fd);
  if (emulator == nullptr) return real();
  for (bool waited = false; MarkOf(fd) == mark || !waited; waited = true) {
    const long result = emulated(*emulator);
    if (result == kernel::kNotOurs && !waited) return real();
    if (result == kernel::kNotOurs) break;
    if (result != kernel::kWouldBlock) return AsLibcResult(result);
    if (AwaitSignal(fd) < 0 && errno != EBADF && errno != ENOTSOCK) return -1;
  }
  // Another thread has closed it. On Linux the call goes on waiting, for nothing; programs count
  // on that when they exit without stopping their event thread.
  return ppoll(nullptr, 0, nullptr, nullptr);
}

}  // namespace urxe::preload
