#include "emulator/memory/mappings.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <string_view>

#include <linux/magic.h>

#include "emulator/os/own_proc.h"

namespace urxe::memory {
namespace {

// The kernel escapes nothing but line feeds.
std::string Unescaped(std::string path) {
  constexpr std::string_view kLineFeed = "\\012";
  for (size_t at = 0; (at = path.find(kLineFeed, at)) != std::string::npos;)
    path.replace(at, kLineFeed.size(), 1, '\n');
  return path;
}

Vma Parse(const std::string& line) {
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
  return {{start, end - start},
          sharing == 's',
          offset,
          Unescaped(line.substr(name_at)),
          makedev(device_major, device_minor),
          inode};
}

bool IsWrittenBack(const Vma& vma) {
  if (!vma.IsSharedFile() || vma.path.starts_with("/memfd:")) return false;
  struct statx file {};
  if (statx(AT_FDCWD, vma.path.c_str(), 0, STATX_TYPE, &file) == 0 &&
      (!S_ISREG(file.stx_mode) || (file.stx_attributes & STATX_ATTR_DAX) != 0))
    return false;
  // A file that has been deleted is on the file system of its directory.
  struct statfs system {};
  if (statfs(vma.path.c_str(), &system) != 0 &&
      statfs(vma.path.substr(0, vma.path.rfind('/') + 1).c_str(), &system) != 0)
    return false;
  const auto type = static_cast<uint32_t>(system.f_type);
  return type != TMPFS_MAGIC && type != RAMFS_MAGIC && type != HUGETLBFS_MAGIC;
}

}  // namespace

bool Vma::IsSharedFile() const {
  constexpr std::array kAnonymous{"/dev/zero", "/SYSV", "/anon_hugepage", "[anon"};
  return shared &&
         std::ranges::none_of(kAnonymous, [&](const char* name) { return path.starts_with(name); });
}

std::vector<Vma> VmasIn(UserRange range) {
  // /proc/self is empty once the first thread has ended.
  const Fd maps(open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC));
  std::vector<Vma> vmas;
  std::string text;
  std::vector<char> block(4096);
  for (ssize_t size = 0; (size = read(*maps, block.data(), block.size())) > 0;) {
    text.append(block.data(), size);
    for (size_t end = 0; (end = text.find('\n')) != std::string::npos; text.erase(0, end + 1)) {
      Vma vma = Parse(text.substr(0, end));
      if (vma.range.start >= range.End()) return vmas;
      if (vma.range.End() > range.start) vmas.push_back(std::move(vma));
    }
  }
  return vmas;
}

// The path counts too: on overlayfs and btrfs, a VMA's numbers are not those of stat.
bool Maps(const Vma& vma, const std::string& file) {
  struct stat wanted {};
  struct stat named {};
  return vma.shared && stat(file.c_str(), &wanted) == 0 &&
         ((vma.device == wanted.st_dev && vma.inode == wanted.st_ino) ||
          (stat(vma.path.c_str(), &named) == 0 && named.st_dev == wanted.st_dev &&
           named.st_ino == wanted.st_ino));
}

bool IsFileBacked(UserRange range) {
  size_t backed = 0;
  for (const Vma& vma : VmasIn(range)) backed += vma.IsSharedFile() ? (vma.range & range).size : 0;
  return backed == range.size;
}

// Takes time by the size of the range, where the list of VMAs takes it by their number.
bool IsAnonymous(UserRange range) {
  constexpr uint64_t kFileOrShared = uint64_t{1} << 61;
  constexpr uint64_t kPresent = uint64_t{1} << 63;
  const auto is_anonymous = [](uint64_t entry) {
    return (entry & (kPresent | kFileOrShared)) == kPresent;
  };
  const UserRange pages = range.Pages();
  std::vector<uint64_t> entries;
  for (size_t page = pages.start / PageSize(); page < pages.End() / PageSize();
       page += entries.size()) {
    entries.resize(std::min<size_t>(4096, pages.End() / PageSize() - page));
    const std::span bytes = std::as_writable_bytes(std::span(entries));
    const auto offset = static_cast<off_t>(page * sizeof(uint64_t));
    if (pread(*OwnProc::Files().page_map, bytes.data(), bytes.size(), offset) !=
            std::ssize(bytes) ||
        !std::ranges::all_of(entries, is_anonymous))
      return false;
  }
  return true;
}

std::vector<Vma> WrittenBackIn(UserRange range) {
  if (IsAnonymous(range)) return {};
  std::vector<Vma> vmas = VmasIn(range);
  std::erase_if(vmas, [](const Vma& vma) { return !IsWrittenBack(vma); });
  return vmas;
}

}  // namespace urxe::memory
