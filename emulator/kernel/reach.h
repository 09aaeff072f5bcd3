// Programs that get past the preloaded library. Nothing here allocates, so it may follow a vfork.
#pragma once

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstring>
#include <string_view>

namespace urxe::kernel {

// Whether the kernel itself shows the run's files, as after MountTree.
inline bool IsTreeMounted(const char* run_directory) {
  constexpr const char* kLast = "/dev/infiniband";
  std::array<char, PATH_MAX> path{};
  std::snprintf(path.data(), path.size(), "%s%s", run_directory, kLast);
  struct stat ours {};
  struct stat shown {};
  return syscall(SYS_newfstatat, AT_FDCWD, path.data(), &ours, 0) == 0 &&
         syscall(SYS_newfstatat, AT_FDCWD, kLast, &shown, 0) == 0 && ours.st_dev == shown.st_dev &&
         ours.st_ino == shown.st_ino;
}

// What a program's file tells. The last two are looked for only if one of the first two holds.
struct ProgramTraits {
  bool MakesOwnCalls() const { return is_static || is_go; }

  bool is_static;
  bool is_go;
  bool has_verbs;    // It links or loads libibverbs.
  bool reads_sysfs;  // It names RDMA's folders.
};

// All are false for what is no ELF program of this machine's word size.
inline ProgramTraits TraitsOf(std::string_view image) {
  const auto read = [&]<typename T>(uint64_t offset, T& into) {
    if (offset > image.size() || image.size() - offset < sizeof(T)) return false;
    std::memcpy(&into, &image[offset], sizeof(T));
    return true;
  };
  ElfW(Ehdr) header{};
  ElfW(Phdr) segment{};
  if (!image.starts_with(ELFMAG) || !read(0, header) || header.e_phentsize != sizeof(segment))
    return {};
  ProgramTraits traits{.is_static = true};
  for (size_t i = 0; i < header.e_phnum && read(header.e_phoff + i * sizeof(segment), segment);
       ++i) {
    if (segment.p_type == PT_INTERP) traits.is_static = false;
  }
  if (ElfW(Shdr) names{}; read(header.e_shoff + header.e_shstrndx * sizeof(names), names) &&
                          names.sh_offset <= image.size())
    traits.is_go = image.substr(names.sh_offset, names.sh_size).find(".go.buildinfo") !=
                   std::string_view::npos;
  const auto has = [&](std::string_view text) {
    return traits.MakesOwnCalls() &&
           memmem(image.data(), image.size(), text.data(), text.size()) != nullptr;
  };
  traits.has_verbs = has(traits.is_static ? "RDMAV_FORK_SAFE" : "libibverbs.so");
  traits.reads_sysfs = has("class/infiniband") || has("dev/infiniband");
  return traits;
}

inline ProgramTraits TraitsOfFile(const char* path) {
  const auto file =
      static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (file < 0) return {};
  const off_t size = lseek(file, 0, SEEK_END);
  void* image = size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  syscall(SYS_close, file);
  if (image == MAP_FAILED) return {};
  const ProgramTraits traits =
      TraitsOf({static_cast<const char*>(image), static_cast<size_t>(size)});
  syscall(SYS_munmap, image, size);
  return traits;
}

}  // namespace urxe::kernel
