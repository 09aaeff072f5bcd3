// Prints what one libc call finds at a path: libc_probe CALL PATH
//
// The call is looked up by name, so that headers cannot turn it into another.

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

// The layout of `struct stat` that programs built before glibc 2.33 ask for.
#ifdef __x86_64__
constexpr int kStatVersion = 1;
#else
constexpr int kStatVersion = 0;
#endif

template <typename Result, typename... Args>
Result Call(const char* name, Args... args) {
  void* function = dlsym(RTLD_DEFAULT, name);
  if (function == nullptr) {
    std::fprintf(stderr, "%s\n", dlerror());
    std::exit(EXIT_FAILURE);
  }
  return reinterpret_cast<Result (*)(Args...)>(function)(args...);
}

bool PrintFirstLine(FILE* file) {
  std::array<char, 256> line{};
  return file != nullptr && std::fgets(line.data(), line.size(), file) != nullptr &&
         std::fputs(line.data(), stdout) >= 0;
}

void PrintEntry(const dirent* entry) {
  if (entry->d_name[0] != '.') std::puts(entry->d_name);
}

bool PrintEntries(DIR* directory) {
  if (directory == nullptr) return false;
  while (const dirent* entry = readdir(directory)) PrintEntry(entry);
  return true;
}

bool Scan(const char* call, const char* path) {
  dirent** entries = nullptr;
  const int count = Call<int>(call, path, &entries, nullptr, &alphasort);
  for (int i = 0; i < count; ++i) PrintEntry(entries[i]);
  return count >= 0;
}

bool Glob(const char* call, const char* pattern) {
  glob_t found{};
  if (Call<int>(call, pattern, 0, nullptr, &found) != 0) return false;
  for (size_t i = 0; i < found.gl_pathc; ++i) std::puts(found.gl_pathv[i]);
  return true;
}

bool PrintNode(mode_t mode, dev_t device) {
  return std::printf("%s %u:%u\n", S_ISCHR(mode) ? "character device" : "other", major(device),
                     minor(device)) > 0;
}

// `before` are the arguments that precede the result.
bool Stat(const char* call, auto... before) {
  struct stat status {};
  const int flags = 0;  // Only fstatat reads them.
  return Call<int>(call, before..., &status, flags) == 0 &&
         PrintNode(status.st_mode, status.st_rdev);
}

bool Statx(const char* path) {
  struct statx status {};
  return Call<int>("statx", AT_FDCWD, path, 0, STATX_BASIC_STATS, &status) == 0 &&
         PrintNode(status.stx_mode, makedev(status.stx_rdev_major, status.stx_rdev_minor));
}

bool Probe(const char* call, const char* path) {
  const std::string_view name = call;
  if (name.starts_with("fopen")) return PrintFirstLine(Call<FILE*>(call, path, "r"));
  if (name == "__open_2") return PrintFirstLine(fdopen(Call<int>(call, path, O_RDONLY), "r"));
  if (name == "opendir") return PrintEntries(Call<DIR*>(call, path));
  if (name.starts_with("scandir")) return Scan(call, path);
  if (name.starts_with("glob")) return Glob(call, path);
  if (name == "statx") return Statx(path);
  if (name == "fstatat") return Stat(call, AT_FDCWD, path);
  if (name == "__xstat") return Stat(call, kStatVersion, path);
  return Stat(call, path);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: libc_probe CALL PATH\n", stderr);
    return EXIT_FAILURE;
  }
  if (Probe(argv[1], argv[2])) return EXIT_SUCCESS;
  std::perror(argv[1]);
  return EXIT_FAILURE;
}
