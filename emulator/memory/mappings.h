// The process's address space, as /proc shows it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "emulator/memory/user_memory.h"

namespace urxe::memory {

// One line of /proc/self/maps.
struct Vma {
  bool IsSharedFile() const;

  UserRange range;
  bool shared;
  uint64_t offset;   // In the file.
  std::string path;  // It may no longer lead to the file.
  dev_t device;
  ino_t inode;
};

// Those that meet the range, by address. None if /proc cannot be read. It never calls malloc.
std::vector<Vma> VmasIn(UserRange range);

// Whether the VMA maps the file at this path.
bool Maps(const Vma& vma, const std::string& file);

// Whether all of the range is in shared mappings of files, which is what we can make persistent.
bool IsFileBacked(UserRange range);

// Whether all of its pages are present, and private to this process. False if in doubt.
bool IsAnonymous(UserRange range);

// The range's mappings of files whose pages Linux writes back. Its pages must be faulted in.
std::vector<Vma> WrittenBackIn(UserRange range);

}  // namespace urxe::memory
