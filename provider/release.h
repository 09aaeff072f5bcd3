// The releases of rdma-core whose libibverbs the provider knows.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>

namespace urxe::provider {

inline constexpr int kOldestRelease = 28;
inline constexpr int kNewestRelease = 65;
// The number in the names of that oldest release's providers.
inline constexpr int kOldestProviderAbi = 25;

// The real file is libibverbs.so.1.MINOR.RELEASE.PATCH. Symbols alone do not tell, since a new
// release can move operations and keep the symbols.
inline std::optional<int> ReleaseOf(const char* library) {
  // Not from malloc: UCX may have replaced that, and not yet our free.
  std::array<char, PATH_MAX> path{};
  if (realpath(library, path.data()) == nullptr) return std::nullopt;
  const char* version = std::strstr(basename(path.data()), ".so.1.");
  int release = 0;
  if (version == nullptr || std::sscanf(version, ".so.1.%*u.%5d.", &release) != 1)
    return std::nullopt;
  return release;
}

inline std::optional<int> ReleaseOf(void* handle) {
  link_map* map = nullptr;
  return dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0
             ? ReleaseOf(static_cast<const char*>(map->l_name))
             : std::nullopt;
}

// A library whose name does not tell is taken for one that we know.
inline bool IsKnown(std::optional<int> release) {
  return !release || (*release >= kOldestRelease && *release <= kNewestRelease);
}

}  // namespace urxe::provider
