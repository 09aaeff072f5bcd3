// `seeker WAY [ARG...]` looks for the device in that way, and succeeds if it finds it. It does not
// link libibverbs, and its RUNPATH leads to libloopback.so.
#include <dlfcn.h>
#include <fcntl.h>
#include <fts.h>
#include <ftw.h>
#include <glob.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <future>
#include <map>
#include <span>
#include <string>

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" ssize_t __readlink_chk(const char* path, char* target, size_t size, size_t room);

namespace {

namespace fs = std::filesystem;

constexpr const char* kClass = "/sys/class/infiniband";
constexpr std::string_view kGuid = "/sys/class/infiniband/urxe0/node_guid";
std::span<char*> arguments;

template <typename Function>
Function* In(void* library, const char* name) {
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function != nullptr) return reinterpret_cast<Function*>(function);
  std::puts(dlerror());
  std::exit(EXIT_FAILURE);
}

bool Copies(void* library) {
  std::string from(5000, 'x');
  std::string to(from.size(), '-');
  In<void(void*, void*, size_t)>(library, "loopback_copy")(from.data(), to.data(), from.size());
  return from == to;
}

bool ReadsChannelItself() {
  void* library = dlopen("libloopback.so", RTLD_NOW);
  int from = 7;
  int to = 0;
  void* copy = In<void*(void*, void*, size_t)>(library, "loopback_start")(&from, &to, sizeof(to));
  std::array<uint64_t, 2> event{};
  const long size = syscall(SYS_read, In<int(void*)>(library, "loopback_channel")(copy),
                            event.data(), sizeof(event));
  In<void(void*, uint64_t)>(library, "loopback_finish")(copy, event[0]);
  return size == sizeof(uint64_t) && to == from;
}

// There are only 16.
bool GivesNamespacesBack() {
  for (int i = 0; i < 40; ++i) {
    if (dlmopen(LM_ID_NEWLM, "libnone.so", RTLD_NOW) != nullptr) return false;
    void* library =
        std::async(std::launch::async, dlmopen, LM_ID_NEWLM, "libm.so.6", RTLD_NOW).get();
    if (library == nullptr || dlclose(library) != 0) return false;
  }
  return true;
}

bool WalksWithFts() {
  std::string root = std::string(kClass) + "/urxe0";
  const std::array<char*, 2> roots{root.data()};
  FTS* walk = fts_open(roots.data(), FTS_PHYSICAL | FTS_COMFOLLOW, nullptr);
  int found = 0;
  while (const FTSENT* entry = fts_read(walk)) {
    if (entry->fts_info == FTS_D) fts_children(walk, 0);
    const std::string_view path(entry->fts_path, entry->fts_pathlen);
    if (!path.starts_with(root)) return false;
    found += path == kGuid && access(entry->fts_accpath, R_OK) == 0 ? 1 : 0;
  }
  return fts_close(walk) == 0 && found == 1;
}

bool WalksWithFilesystem() {
  for (const auto& entry :
       fs::recursive_directory_iterator(fs::directory_iterator(kClass)->path())) {
    if (entry.path() == kGuid) return fs::canonical(entry).string().starts_with("/sys/devices/pci");
  }
  return false;
}

bool OpensRelatively() {
  const int classes = open("/sys/class", O_DIRECTORY);
  const int nodes = openat(open("/", O_DIRECTORY), "./sys/../dev//infiniband/", O_DIRECTORY);
  struct stat node {};
  return openat(classes, "infiniband/urxe0/node_guid", O_RDONLY) >= 0 &&
         faccessat(classes, "infiniband_verbs/uverbs0", R_OK, 0) == 0 &&
         openat(classes, "infiniband/urxe1", O_RDONLY) < 0 &&
         fstatat(nodes, "uverbs0", &node, 0) == 0 && S_ISCHR(node.st_mode) &&
         fstat(openat(nodes, "rdma_cm", O_RDWR), &node) == 0 && S_ISCHR(node.st_mode);
}

bool Succeeds(pid_t child) {
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

// Each starts `seeker dlopen` with an empty environment.
bool ChildrenFindIt() {
  std::string self = fs::canonical("/proc/self/exe");
  std::string way = "dlopen";
  const char* path = self.c_str();
  const std::array<char*, 3> words{self.data(), way.data()};
  const std::array<char*, 1> none{};
  const std::string line = self + " " + way;
  const auto spawns = [&](auto spawn) {
    pid_t child = 0;
    if (spawn(&child, path, nullptr, nullptr, words.data(), none.data()) == 0 && Succeeds(child))
      _exit(0);
  };
  const std::array<std::function<void()>, 13> starts{
      [&] { execve(path, words.data(), nullptr); },
      [&] { execvpe(path, words.data(), none.data()); },
      [&] { fexecve(open(path, O_RDONLY), words.data(), none.data()); },
      [&] { execveat(AT_FDCWD, path, words.data(), none.data(), 0); },
      [&] { execv(path, words.data()); },
      [&] { execvp(path, words.data()); },
      [&] { execl(path, path, way.c_str(), nullptr); },
      [&] { execlp(path, path, way.c_str(), nullptr); },
      [&] { execle(path, path, way.c_str(), nullptr, none.data()); },
      [&] { spawns(posix_spawn); },
      [&] { spawns(posix_spawnp); },
      [&] { _exit(std::system(line.c_str()) != 0 ? 1 : 0); },
      [&] { _exit(pclose(popen(line.c_str(), "w")) != 0 ? 1 : 0); },
  };
  for (const auto& start : starts) {
    const pid_t child = fork();
    if (child == 0) {
      clearenv();
      start();
      _exit(1);
    }
    if (!Succeeds(child)) return false;
  }
  return true;
}

const std::map<std::string_view, std::function<bool()>> kWays = {
    {"dlopen", [] { return Copies(dlopen("libloopback.so", RTLD_NOW)); }},
    {"deep_bind", [] { return Copies(dlopen("libloopback.so", RTLD_LAZY | RTLD_DEEPBIND)); }},
    {"dlmopen",
     [] {
       return Copies(dlmopen(LM_ID_NEWLM, "libloopback.so", RTLD_NOW)) &&
              Copies(dlopen("libloopback.so", RTLD_NOW));
     }},
    {"many_namespaces", GivesNamespacesBack},
    {"libraries",
     [] {
       return std::ranges::all_of(arguments,
                                  [](char* path) { return Copies(dlopen(path, RTLD_NOW)); });
     }},
    {"own_read", ReadsChannelItself},
    {"own_open", [] { return syscall(SYS_openat, AT_FDCWD, arguments.front(), O_PATH) >= 0; }},
    {"nftw",
     [] {
       return nftw(
                  kClass,
                  [](const char* path, const struct stat*, int, FTW* at) {
                    return path == kGuid && std::string_view(path + at->base) == "node_guid" ? 1
                                                                                             : 0;
                  },
                  16, 0) == 1;
     }},
    {"ftw",
     [] {
       return ftw(
                  kClass,
                  [](const char* path, const struct stat*, int) { return path == kGuid ? 1 : 0; },
                  16) == 1;
     }},
    {"relative_nftw",
     [] {
       const auto is_guid = [](const char* path, const struct stat*, int, FTW* at) {
         return path == kGuid.substr(11) && std::string_view(path + at->base) == "node_guid" ? 1
                                                                                             : 0;
       };
       return chdir("/sys/class") == 0 && nftw("infiniband/", is_guid, 16, 0) == 1;
     }},
    {"fts", WalksWithFts},
    {"glob",
     [] {
       glob_t found{};
       return chdir("/sys") == 0 && glob("class/infiniband/*/node_guid", 0, nullptr, &found) == 0 &&
              found.gl_pathv[0] == kGuid.substr(5);
     }},
    {"filesystem", WalksWithFilesystem},
    {"openat", OpensRelatively},
    {"chdir",
     [] {
       return chdir("/sys/class") == 0 && chdir("infiniband") == 0 &&
              fs::current_path() == kClass && fs::exists("urxe0/node_guid");
     }},
    {"fortified",
     [] {
       std::array<char, PATH_MAX> target{};
       return __readlink_chk("/sys/class/infiniband/urxe0", target.data(), 200, target.size()) > 0;
     }},
    {"children", ChildrenFindIt},
};

}  // namespace

int main(int count, char** words) {
  arguments = std::span(words, count).subspan(2);
  return kWays.at(words[1])() ? EXIT_SUCCESS : EXIT_FAILURE;
}
