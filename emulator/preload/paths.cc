#include "emulator/preload/paths.h"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "emulator/preload/loader.h"
#include "emulator/run/counter_files.h"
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

bool HasCounterName(const char* path) {
  const char* slash = std::strrchr(path, '/');
  const std::string_view name = slash != nullptr ? slash + 1 : path;
  const auto lists = [&](std::span<const run::CounterFile> files) {
    return std::ranges::count(files, name, &run::CounterFile::name) > 0;
  };
  return lists(run::counter_files::kStandard) ||
         std::ranges::any_of(run::counter_files::kOfDrivers, lists) ||
         std::ranges::count(transport::kCmMessageNames, name) > 0;
}

// The list of all functions, and whatever is of our PCI domain.
bool IsPciPath(const char* path) {
  const char* listed = After("/sys/bus/pci/devices", path);
  if (listed != nullptr && listed[std::strspn(listed, "/")] == '\0') return true;
  return std::ranges::any_of(
      std::array{"/sys/bus/pci/devices/", "/sys/devices/pci", "/sys/class/pci_bus/"},
      [&](const char* folder) {
        const char* rest = After(folder, path);
        return rest != nullptr && After(kernel::kPciDomain, rest) != nullptr;
      });
}

// Where the path really leads, or an empty one.
void Locate(int directory, const char* path, PathBuffer& real) {
  real = {};
  if (IsRdmaPath(path)) {
    Relocate(path, real);
    return;
  }
  if (*path != '/') {
    std::array<char, 32> link{"/proc/self/cwd"};
    if (directory != AT_FDCWD)
      std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", directory);
    if (readlink(link.data(), real.data(), real.size() - 1) < 0) return;
  }
  const size_t length = std::strlen(real.data());
  std::snprintf(&real[length], real.size() - length, "%s%s", length > 0 ? "/" : "", path);
}

[[gnu::noinline]] void RenderIfInRun(int directory, const char* path) {
  PathBuffer real;
  Locate(directory, path, real);
  if (!std::string_view(real.data()).starts_with(RunDirectory())) return;
  if (const kernel::Emulator* emulator = LoadEmulator()) emulator->render_counter(real.data());
}

}  // namespace

bool IsRdmaPath(const char* path) {
  if (path == nullptr) return false;
  // The first also covers infiniband_verbs, infiniband_mad and the like.
  const bool rdma = After("/sys/class/infiniband", path) != nullptr ||
                    After("/dev/infiniband", path) != nullptr ||
                    After("/sys/class/misc/rdma_cm", path) != nullptr || IsPciPath(path);
  return rdma && RunDirectory() != nullptr;
}

bool MayLeadIntoRun(const char* path) {
  return IsRdmaPath(path) || (path != nullptr && After("/sys/class/net/", path) != nullptr &&
                              RunDirectory() != nullptr);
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

void RenderIfCounter(int directory, const char* path) {
  if (path == nullptr || !HasCounterName(path) || RunDirectory() == nullptr) return;
  const int program_errno = errno;
  RenderIfInRun(directory, path);
  errno = program_errno;
}

}  // namespace urxe::preload
