#include "emulator/preload/paths.h"

#include <fcntl.h>
#include <sys/syscall.h>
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

// The path from the root, or an empty one. It ends as it did from where it becomes an RDMA path.
void MakeAbsolute(int directory, const char* path, PathBuffer& whole) {
  whole = {};
  if (*path != '/') {
    std::array<char, 32> link{"/proc/self/cwd"};
    if (directory != AT_FDCWD)
      std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", directory);
    const int program_errno = errno;
    const bool known =
        syscall(SYS_readlinkat, AT_FDCWD, link.data(), whole.data(), whole.size() - 1) > 0;
    errno = program_errno;
    if (!known) return;
    Restore(whole.data());
  }
  size_t length = whole[1] == '\0' ? 0 : std::strlen(whole.data());
  for (std::string_view rest = path; !rest.empty();) {
    const std::string_view name = rest.substr(0, rest.find('/'));
    rest.remove_prefix(std::min(name.size() + 1, rest.size()));
    const bool inside = IsRdmaPath(whole.data());
    if (name == ".." && !inside) {
      length = length == 0 ? 0 : std::string_view(whole.data(), length).rfind('/');
      whole[length] = '\0';
    } else if (!name.empty() && name != ".") {
      length += std::snprintf(&whole[length], whole.size() - length, "/%.*s",
                              static_cast<int>(name.size()), name.data());
    }
    if (length >= whole.size() - 1) return whole.fill('\0');
  }
  // That makes a link to a folder be followed.
  if (const std::string_view text = path; text.ends_with('/') || text.ends_with("/."))
    whole[length] = '/';
  if (whole[length] == '/') whole[length + 1] = '\0';
}

[[gnu::noinline]] dev_t DeviceNumberAt(int directory, const char* path) {
  PathBuffer whole;
  MakeAbsolute(directory, path, whole);
  const char* rest = After("/dev/infiniband/rdma_cm", whole.data());
  if (rest != nullptr && *rest == '\0') return makedev(kabi::kMiscMajor, kabi::kRdmaCmMinor);
  const char* digits = After("/dev/infiniband/uverbs", whole.data());
  if (digits == nullptr) return 0;
  const size_t count = std::strspn(digits, "0123456789");
  if (count == 0 || count > 2 || digits[count] != '\0') return 0;
  const unsigned index = count == 1 ? digits[0] - '0' : (digits[0] - '0') * 10 + digits[1] - '0';
  return makedev(kabi::kUverbsMajor, kabi::kFirstUverbsMinor + index);
}

[[gnu::noinline]] void RenderIfInRun(int directory, const char* path) {
  PathBuffer real;
  if (Relocate(directory, path, real) == path) MakeAbsolute(directory, path, real);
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
  return HasRdmaName(path) || (path != nullptr && After("/sys/class/net/", path) != nullptr &&
                               RunDirectory() != nullptr);
}

bool HasRdmaName(const char* path) {
  const auto has = [&](const char* name) { return std::strstr(path, name) != nullptr; };
  return path != nullptr &&
         (has("infiniband") || has("uverbs") || has("rdma_cm") || has("pci") ||
          std::strncmp(path, "devices", 7) == 0 || has(kernel::kPciDomain)) &&
         RunDirectory() != nullptr;
}

dev_t DeviceNumberOf(int directory, const char* path) {
  return HasRdmaName(path) ? DeviceNumberAt(directory, path) : 0;
}

const char* Relocate(int directory, const char* path, PathBuffer& buffer) {
  MakeAbsolute(directory, path, buffer);
  if (!IsRdmaPath(buffer.data())) return path;
  const size_t length = std::strlen(buffer.data());
  const size_t added = std::strlen(RunDirectory());
  if (added + length >= buffer.size()) return "";
  std::memmove(&buffer[added], buffer.data(), length + 1);
  std::memcpy(buffer.data(), RunDirectory(), added);
  return buffer.data();
}

size_t RelocationOf(const char* path) {
  if (RunDirectory() == nullptr) return 0;
  const size_t length = std::strlen(RunDirectory());
  return std::strncmp(path, RunDirectory(), length) == 0 && IsRdmaPath(path + length) ? length : 0;
}

void Restore(char* path) {
  if (const size_t length = RelocationOf(path))
    std::memmove(path, path + length, std::strlen(path + length) + 1);
}

void RenderIfCounter(int directory, const char* path) {
  if (path == nullptr || !HasCounterName(path) || RunDirectory() == nullptr) return;
  const int program_errno = errno;
  RenderIfInRun(directory, path);
  errno = program_errno;
}

}  // namespace urxe::preload
