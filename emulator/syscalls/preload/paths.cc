#include "emulator/syscalls/preload/paths.h"

#include <sys/sysmacros.h>

#include <cstdio>
#include <cstring>

#include "emulator/syscalls/preload/loader.h"
#include "kabi/ucma.h"
#include "kabi/uverbs.h"

namespace urxe::preload {
namespace {

// What follows the prefix, or null. Doubled slashes count as one.
const char* After(const char* prefix, const char* path) {
  for (; *prefix != '\0'; ++prefix) {
    if (*path++ != *prefix) return nullptr;
    while (*prefix == '/' && *path == '/') ++path;
  }
  return path;
}

}  // namespace

bool IsRdmaPath(const char* path) {
  if (path == nullptr) return false;
  // The first also covers infiniband_verbs, infiniband_mad and the like.
  const bool rdma = After("/sys/class/infiniband", path) != nullptr ||
                    After("/dev/infiniband", path) != nullptr ||
                    After("/sys/class/misc/rdma_cm", path) != nullptr;
  return rdma && RunDirectory() != nullptr;
}

dev_t DeviceNumberOf(const char* path) {
  if (!IsRdmaPath(path)) return 0;
  const char* rest = After("/dev/infiniband/rdma_cm", path);
  if (rest != nullptr && *rest == '\0') return makedev(kabi::kMiscMajor, kabi::kRdmaCmMinor);
  const char* digits = After("/dev/infiniband/uverbs", path);
  if (digits == nullptr) return 0;
  const size_t count = std::strspn(digits, "0123456789");
  if (count == 0 || count > 2 || digits[count] != '\0') return 0;
  const unsigned index = count == 1 ? digits[0] - '0' : (digits[0] - '0') * 10 + digits[1] - '0';
  return makedev(kabi::kUverbsMajor, kabi::kFirstUverbsMinor + index);
}

const char* Relocate(const char* path, PathBuffer& buffer) {
  const size_t length = std::snprintf(buffer.data(), buffer.size(), "%s%s", RunDirectory(), path);
  return length < buffer.size() ? buffer.data() : "";
}

void Restore(char* path) {
  const size_t length = std::strlen(RunDirectory());
  if (std::strncmp(path, RunDirectory(), length) == 0 && IsRdmaPath(path + length)) {
    std::memmove(path, path + length, std::strlen(path + length) + 1);
  }
}

void RenderIfCounters(const char* path) {
  if (std::strstr(path, "counters") == nullptr) return;
  if (const syscalls::Emulator* emulator = LoadEmulator()) emulator->render_counters();
}

}  // namespace urxe::preload
