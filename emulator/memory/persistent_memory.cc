#include "emulator/memory/persistent_memory.h"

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

std::vector<FileMapping> SharedFileMappings() {
  const std::unique_ptr<FILE, int (*)(FILE*)> maps(std::fopen("/proc/self/maps", "re"),
                                                   std::fclose);
  std::vector<FileMapping> mappings;
  std::string line(2 * size_t{PATH_MAX}, '\0');
  while (maps && std::fgets(line.data(), static_cast<int>(line.size()), maps.get()) != nullptr) {
    uintptr_t start = 0;
    uintptr_t end = 0;
    char sharing = 0;
    uint64_t offset = 0;
    int name_at = 0;
    std::sscanf(line.c_str(), "%" SCNxPTR "-%" SCNxPTR " %*3c%c %" SCNx64 " %*s %*s %n", &start,
                &end, &sharing, &offset, &name_at);
    std::string_view name = &line[name_at];
    name = name.substr(0, name.find('\n'));
    if (sharing == 's' && !IsAnonymous(name))
      mappings.push_back({{start, end - start}, offset, Unescaped(std::string(name))});
  }
  return mappings;
}

bool IsFileBacked(UserRange range) {
  uintptr_t next = range.start;
  for (const FileMapping& mapping : SharedFileMappings()) {
    if (mapping.range.start <= next)
      next = std::max(next, mapping.range.start + mapping.range.size);
  }
  return next >= range.start + range.size;
}

}  // namespace urxe::memory
