#include "tools/lib/launch/preloading.h"

#include <endian.h>
#include <fcntl.h>
#include <link.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <sstream>

#include <linux/capability.h>

#include "emulator/os/fd.h"

namespace urxe::launch {
namespace {

constexpr int kMostInterpreters = 5;  // As in Linux.

bool IsExecutable(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

Fd Open(const std::string& path) {
  return Fd(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

// What lies past the end of the file reads as zeros.
template <typename T>
T ReadAt(const Fd& file, off_t offset) {
  T value{};
  std::ignore = pread(*file, &value, sizeof(value), offset);
  return value;
}

std::string TextAt(const Fd& file, off_t offset) {
  const auto bytes = ReadAt<std::array<char, 256>>(file, offset);
  return {bytes.data(), strnlen(bytes.data(), bytes.size())};
}

std::optional<std::string> InterpreterOf(const std::string& script) {
  const std::string start = TextAt(Open(script), 0);
  if (!start.starts_with("#!")) return std::nullopt;
  // To Linux, a carriage return is part of the name.
  const size_t first = std::min(start.find_first_not_of(" \t", 2), start.size());
  return start.substr(first, start.find_first_of(" \t\n", first) - first);
}

bool GrantsCapabilities(const std::string& path) {
  vfs_ns_cap_data granted{};
  return getxattr(path.c_str(), "security.capability", &granted, sizeof(granted)) > 0 &&
         (granted.data[0].permitted | granted.data[1].permitted |
          (le32toh(granted.magic_etc) & VFS_CAP_FLAGS_EFFECTIVE)) != 0;
}

// The dynamic linker ignores LD_PRELOAD in a program that gains privileges, and removes it.
Result<> CheckPrivileges(const std::string& path) {
  struct stat file {};
  struct statvfs mount {};
  if (stat(path.c_str(), &file) != 0 || statvfs(path.c_str(), &mount) != 0 ||
      (mount.f_flag & ST_NOSUID) != 0)
    return {};
  const auto refuse = [&](const char* property) {
    return Refuse(EPERM,
                  "{:?} {}, so neither it nor what it starts gets the device; run a plain copy of "
                  "it, or let it start `urxe run`",
                  path, property);
  };
  const auto has = [&](mode_t bits) {
    return (file.st_mode & bits) == bits && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1;
  };
  if (has(S_ISUID) && file.st_uid != getuid()) return refuse("is setuid");
  if (has(S_ISGID | S_IXGRP) && file.st_gid != getgid()) return refuse("is setgid");
  if (getuid() != 0 && GrantsCapabilities(path)) return refuse("has file capabilities");
  return {};
}

std::optional<std::string> DynamicLinkerOf(const Fd& file, const ElfW(Ehdr) & header) {
  for (size_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = ReadAt<ElfW(Phdr)>(file, header.e_phoff + i * header.e_phentsize);
    if (segment.p_type == PT_INTERP) return TextAt(file, segment.p_offset);
  }
  return std::nullopt;
}

Result<> CheckLinking(const std::string& path) {
  const Fd file = Open(path);
  const auto header = ReadAt<ElfW(Ehdr)>(file, 0);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return {};
  const auto ours = ReadAt<ElfW(Ehdr)>(Open("/proc/self/exe"), 0);
  if (ours.e_machine != EM_NONE &&
      (header.e_ident[EI_CLASS] != ours.e_ident[EI_CLASS] || header.e_machine != ours.e_machine)) {
    return Refuse(ENOEXEC,
                  "{:?} is for another architecture than urxe, so it does not get the device; "
                  "build both for the same",
                  path);
  }
  // A dynamic linker, which can be run as a program, names none.
  const std::optional<std::string> linker = DynamicLinkerOf(file, header);
  const std::string name = std::filesystem::path(linker.value_or(path)).filename();
  if (name.starts_with("ld-musl")) {
    return Refuse(ENOEXEC, "{:?} uses musl, so it does not get the device; link it against glibc",
                  path);
  }
  if (linker || name.starts_with("ld-linux") || name == "ld.so") return {};
  return Refuse(ENOEXEC,
                "{:?} is statically linked, so only the programs that it starts get the device; "
                "link it dynamically",
                path);
}

}  // namespace

std::optional<std::string> FindProgram(const std::string& name) {
  if (name.find('/') != std::string::npos)
    return IsExecutable(name) ? std::optional(name) : std::nullopt;
  const char* search = std::getenv("PATH");
  std::istringstream directories(std::string(search != nullptr ? search : "/bin:/usr/bin") + ':');
  for (std::string directory; std::getline(directories, directory, ':');) {
    const std::string path = std::filesystem::path(directory) / name;
    if (IsExecutable(path)) return path;
  }
  return std::nullopt;
}

Result<> CheckPreloadable(const std::string& path) {
  std::string program = path;
  for (int depth = 0; depth < kMostInterpreters; ++depth) {
    const std::optional<std::string> interpreter = InterpreterOf(program);
    if (!interpreter || interpreter->empty()) break;
    if (!IsExecutable(*interpreter)) {
      return Refuse(ENOENT,
                    "{:?} names the interpreter {:?}, which cannot be run; mend its first line",
                    program, *interpreter);
    }
    program = *interpreter;
  }
  return CheckPrivileges(program).and_then([&] { return CheckLinking(program); });
}

}  // namespace urxe::launch
