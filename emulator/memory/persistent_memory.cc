#include "emulator/memory/persistent_memory.h"

#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string_view>

namespace urxe::memory {

bool IsFileBacked(UserRange range) {
  const std::unique_ptr<FILE, int (*)(FILE*)> maps(std::fopen("/proc/self/maps", "re"),
                                                   std::fclose);
  uintptr_t next = range.start;
  uintptr_t start = 0;
  uintptr_t end = 0;
  char sharing = 0;
  std::array<char, 128> rest{};
  // Of the name, the beginning is enough.
  while (maps && next < range.start + range.size &&
         std::fscanf(maps.get(), "%" SCNxPTR "-%" SCNxPTR " %*3c%c %*s %*s %127[^\n]%*[^\n]",
                     &start, &end, &sharing, rest.data()) == 4) {
    if (end <= next) continue;
    // Shared anonymous memory has names like these.
    const std::string_view name = rest.data();
    const auto has = [&](std::string_view part) {
      return name.find(part) != std::string_view::npos;
    };
    if (start > next || sharing != 's' || has(" /dev/zero") || has(" /SYSV") ||
        has(" /anon_hugepage") || has(" [anon"))
      return false;
    next = end;
  }
  return next >= range.start + range.size;
}

}  // namespace urxe::memory
