#include "emulator/memory/persistent_memory.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <climits>
#include <cstdio>
#include <memory>
#include <string_view>

namespace urxe::memory {
namespace {

bool IsAnonymous(std::string_view name) {
  constexpr std::array kNames{"/dev/zero", "/SYSV", "/anon_hugepage", "[anon"};
  return std::ranges::any_of(kNames, [&](const char* start) { return name.starts_with(start); });
}

// The kernel escapes nothing but line feeds.
std::string Unescaped(std::string path) {
  constexpr std::string_view kLineFeed = "\\012";
  for (size_t at = 0; (at = path.find(kLineFeed, at)) != std::string::npos;)
    path.replace(at, kLineFeed.size(), 1, '\n');
  return path;
}

}  // namespace

std::optional<std::vector<FileMapping>> SharedFileMappings() {
  const std::unique_ptr<FILE, int (*)(FILE*)> maps(std::fopen("/proc/self/maps", "re"),
                                                   std::fclose);
  if (!maps) return std::nullopt;
  std::vector<FileMapping> mappings;
  std::string line(2 * size_t{PATH_MAX}, '\0');
  while (std::fgets(line.data(), static_cast<int>(line.size()), maps.get()) != nullptr) {
    uintptr_t start = 0;
    uintptr_t end = 0;
    char sharing = 0;
    uint64_t offset = 0;
    unsigned device_major = 0;
    unsigned device_minor = 0;
    uint64_t inode = 0;
    int name_at = 0;
    std::sscanf(line.c_str(), "%" SCNxPTR "-%" SCNxPTR " %*3c%c %" SCNx64 " %x:%x %" SCNu64 " %n",
                &start, &end, &sharing, &offset, &device_major, &device_minor, &inode, &name_at);
    std::string_view name = &line[name_at];
    name = name.substr(0, name.find('\n'));
    if (sharing != 's' || IsAnonymous(name)) continue;
    mappings.push_back({{start, end - start},
                        offset,
                        Unescaped(std::string(name)),
                        makedev(device_major, device_minor),
                        inode});
  }
  return mappings;
}

bool IsFileBacked(UserRange range) {
  uintptr_t next = range.start;
  for (const FileMapping& mapping : SharedFileMappings().value_or(std::vector<FileMapping>())) {
    if (mapping.range.start <= next)
      next = std::max(next, mapping.range.start + mapping.range.size);
  }
  return next >= range.start + range.size;
}

}  // namespace urxe::memory
