#pragma once

#include <fcntl.h>

#include "emulator/os/fd.h"

namespace urxe {

// The process's own files in /proc. They are opened early and again in a forked child, because a
// change of user or of root puts them out of reach.
struct OwnProc {
  // Never destroyed: the engine runs on while the process exits.
  static OwnProc& Files() {
    static auto* const files = new OwnProc;
    return *files;
  }

  // /proc/self has no memory once the first thread has ended.
  Fd memory{open("/proc/thread-self/mem", O_RDWR | O_CLOEXEC)};
  Fd page_map{open("/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC)};
  Fd status{open("/proc/self/status", O_RDONLY | O_CLOEXEC)};
};

}  // namespace urxe
