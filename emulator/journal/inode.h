#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdint>
#include <string>

namespace urxe::journal {

// Tells the file that now has this name from those that had it before; 0 if there is none. The
// time of its birth is mixed in, because ext4 gives a deleted file's number to the next.
inline uint64_t InodeAt(const std::string& path) {
  struct statx file {};
  if (statx(AT_FDCWD, path.c_str(), 0, STATX_INO | STATX_BTIME, &file) != 0) return 0;
  if ((file.stx_mask & STATX_BTIME) == 0) return file.stx_ino;
  return file.stx_ino ^ static_cast<uint64_t>(file.stx_btime.tv_sec + file.stx_btime.tv_nsec) << 32;
}

}  // namespace urxe::journal
