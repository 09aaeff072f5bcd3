#pragma once

#include <sys/types.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "emulator/kernel/emulator_api.h"

namespace urxe::kernel {

// What is behind one of our descriptors. Read, Write and Ioctl return as in emulator_api.h, and are
// called without the process's lock.
class File {
 public:
  File() = default;
  File(const File&) = delete;
  virtual ~File() = default;

  virtual long Read(uintptr_t /*buffer*/, size_t /*size*/) { return -EINVAL; }
  virtual long Write(int /*fd*/, uintptr_t /*buffer*/, size_t /*size*/) { return -EINVAL; }
  virtual long Ioctl(int /*fd*/, unsigned long /*request*/, uintptr_t /*argument*/) {
    return kNotOurs;
  }
  virtual dev_t DeviceNumber() const { return 0; }
  // One of its descriptors is about to be closed.
  virtual void BeforeClose() {}

  // Runs in a forked child, once for each file. Returns a descriptor of the file's own that is
  // to replace those of the program, if it must not share them with its parent.
  virtual std::optional<int> AfterForkInChild() { return std::nullopt; }
};

}  // namespace urxe::kernel
