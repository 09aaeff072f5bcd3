#pragma once

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace urxe::kernel {

// Tells whether a descriptor is still the one that it was.
struct FileIdentity {
  // A raw system call: libc's is intercepted.
  static FileIdentity Of(int fd) {
    struct stat status {};
    syscall(SYS_fstat, fd, &status);
    return {status.st_dev, status.st_ino};
  }
  bool operator==(const FileIdentity&) const = default;

  dev_t device;
  ino_t inode;
};

}  // namespace urxe::kernel
