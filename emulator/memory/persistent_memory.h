#ifndef URXE_EMULATOR_MEMORY_PERSISTENT_MEMORY_H_
#define URXE_EMULATOR_MEMORY_PERSISTENT_MEMORY_H_

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "emulator/memory/user_memory.h"

namespace urxe::memory {

struct FileMapping {
  UserRange range;
  uint64_t offset;   // In the file.
  std::string path;  // It may no longer lead to the file.
  dev_t device;
  ino_t inode;
};

// This process's shared mappings of files, by address. Empty if /proc cannot be read.
std::optional<std::vector<FileMapping>> SharedFileMappings();

// Whether all of the range is in those, which is what we can make persistent.
bool IsFileBacked(UserRange range);

}  // namespace urxe::memory

#endif  // URXE_EMULATOR_MEMORY_PERSISTENT_MEMORY_H_
