#include "emulator/kernel/sysfs/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "emulator/os/fd.h"

namespace urxe::kernel {
namespace {

// The file of a namespace is such a file, and every process has it.
constexpr const char* kUnreadable = "/proc/self/ns/mnt";

// Does `create`, and again if the file's folder had to be made first.
template <typename Create>
bool InFolder(const std::filesystem::path& path, Create create) {
  if (create()) return true;
  std::error_code ignored;
  return errno == ENOENT && std::filesystem::create_directories(path.parent_path(), ignored) &&
         create();
}

}  // namespace

Result<> WriteFile(const std::string& path, std::string_view text, mode_t mode) {
  const bool written = InFolder(path, [&] {
    const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    return file && write(*file, text.data(), text.size()) == std::ssize(text);
  });
  if (!written) return Cannot("write " + path);
  return {};
}

Result<> WriteLine(const std::string& path, const Line& line) {
  return line ? WriteFile(path, *line + "\n") : WriteLink(path, kUnreadable);
}

Result<> WriteFiles(const std::string& folder, const Files& files) {
  for (const auto& [name, line] : files) {
    if (auto written = WriteLine(folder + name, line); !written) return written;
  }
  return {};
}

Result<> WriteLink(const std::string& path, const std::string& target) {
  if (!InFolder(path, [&] { return symlink(target.c_str(), path.c_str()) == 0; }))
    return Cannot("write " + path);
  return {};
}

Result<> LinkTo(const std::string& path, const std::string& target) {
  // By way of the target's folder, so that the link ends with its name.
  const std::filesystem::path to(target);
  const std::filesystem::path from = std::filesystem::path(path).parent_path();
  return WriteLink(path, to.parent_path().lexically_relative(from) / to.filename());
}

}  // namespace urxe::kernel
