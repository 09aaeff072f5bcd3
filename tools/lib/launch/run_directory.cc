#include "tools/lib/launch/run_directory.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "emulator/fabric/protocol.h"
#include "emulator/kernel/emulator_api.h"
#include "provider/release.h"
#include "tools/lib/launch/port.h"

namespace urxe::launch {
namespace {

namespace fs = std::filesystem;

// libibverbs adds its own number to a provider's name. With a name for each, ours is loaded even
// by a release that it does not know, and can say so.
constexpr int kLastProviderAbi = 99;

// A message to the janitor. With a descriptor, it asks the janitor to keep that open. Without one,
// it hands the directory over.
using Word = std::array<std::byte, 1>;

// Docker's /dev/shm has 64 MB, and the files of a GPU server take 12.
bool HasRoom(const char* parent, uint32_t hosts) {
  std::error_code ignored;
  return fs::space(parent, ignored).available >= uint64_t{hosts} << 24;
}

Result<std::string> MakeDirectory(uint32_t hosts) {
  // Memory first: the counters are written all the time.
  for (const char* parent : {HasRoom("/dev/shm", hosts) ? "/dev/shm" : nullptr,
                             static_cast<const char*>(std::getenv("TMPDIR")), "/tmp"}) {
    // The path goes into lists that these characters separate.
    if (parent == nullptr ||
        std::string_view(parent).find_first_of(" :;") != std::string_view::npos)
      continue;
    std::string path = fs::path(parent) / "urxe.XXXXXX";
    if (mkdtemp(path.data()) != nullptr) return fs::canonical(path);
  }
  return Refuse(errno,
                "cannot create a directory in /dev/shm or /tmp; set TMPDIR to a writable one");
}

void Remove(const run::RunDirectory& directory) {
  std::error_code ignored;
  fs::remove_all(directory.path, ignored);
}

// This never fails: a run whose port does not follow the interface is better than no run.
void StartFollowing(const run::RunDirectory& directory, const Fd& state, std::mutex& files) {
  try {
    std::thread([&] {
      // In a cluster, each host's init does this.
      if (auto run = run::MapState(*state); run && !run->As<run::RunState>().cluster)
        FollowHost(directory, run->As<run::RunState>().first_host, files);
    }).detach();
  } catch (const std::system_error&) {
  }
}

// False if the run fails or is killed before.
bool AwaitHandOver(const Fd& line, std::vector<Fd>& entrusted) {
  Word word{};
  while (auto received = fabric::ReceiveWithFd(*line, word)) {
    if (!*received) return true;
    entrusted.push_back(std::move(*received));
  }
  return false;
}

[[noreturn]] void Janitor(const run::RunDirectory& directory, const Fd& command, const Fd& line) {
  std::ignore = chdir("/");
  CloseInherited();
  std::vector<Fd> kept;
  const bool prepared = AwaitHandOver(line, kept);
  const Fd state = directory.OpenState().value_or(Fd());
  std::mutex files;
  if (prepared) StartFollowing(directory, state, files);
  // The command may close descriptors that it does not know, so the lock alone is not enough.
  pollfd ended{*command, POLLIN};
  if (command) TEMP_FAILURE_RETRY(poll(&ended, 1, -1));
  TEMP_FAILURE_RETRY(flock(*state, LOCK_EX));
  files.lock();
  Remove(directory);
  _exit(0);
}

// In a child. It makes the directory only once a signal to the run's group no longer reaches it.
Result<std::string> DetachJanitor(const Fd& command, const Fd& line, uint32_t hosts) {
  // Before the fork: `urxe matrix` spares janitors by their name.
  prctl(PR_SET_NAME, "urxe-janitor");
  setsid();
  auto path = MakeDirectory(hosts);
  if (!path) return path;
  // Again, so that the command finds no child that it did not start.
  const pid_t janitor = fork();
  if (janitor == 0) Janitor({*path}, command, line);
  if (janitor > 0) return path;
  const auto failure = Cannot("start a process");
  Remove({*path});
  return failure;
}

// Returns the directory. Since the janitor makes it, the run cannot die and leave it unattended.
Result<std::string> StartJanitor(pid_t owner, Fd& line, uint32_t hosts) {
  std::array<int, 2> pair{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair.data()) != 0)
    return Cannot("open a socket");
  line = Fd(pair[0]);
  const Fd theirs(pair[1]);
  const Fd command(static_cast<int>(syscall(__NR_pidfd_open, owner, 0)));
  const pid_t child = fork();
  if (child < 0) return Cannot("start a process");
  if (child == 0) {
    line = Fd();
    const Result<std::string> path = DetachJanitor(command, theirs, hosts);
    const std::string& answer = path ? *path : path.error().cause;
    send(*theirs, answer.data(), answer.size(), MSG_NOSIGNAL);
    _exit(0);
  }
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  std::string answer(PATH_MAX, '\0');
  const ssize_t size = recv(*line, answer.data(), answer.size(), MSG_DONTWAIT);
  if (size <= 0) return Refuse(ECHILD, "the run's janitor was killed");
  answer.resize(size);
  if (!answer.starts_with('/')) return Refuse(EIO, "{}", answer);
  return answer;
}

}  // namespace

Result<Workspace> Workspace::Create(const Installation& installation, pid_t owner, uint32_t hosts) {
  Workspace workspace;
  auto path = StartJanitor(owner, workspace.janitor_, hosts);
  if (!path) return Pass(path);
  workspace.directory_.path = *path;
  auto lock = workspace.directory_.CreateState(hosts);
  if (!lock) {
    Remove(workspace.directory_);
    return Pass(lock);
  }
  workspace.lock_ = std::move(*lock);
  auto state = workspace.directory_.MapState();
  if (!state) return Pass(state);
  workspace.state_ = std::move(*state);

  // A process that drops its privileges still needs sysfs. The state stays root's alone.
  if (geteuid() == 0)
    fs::permissions(*path, fs::perms::group_exec | fs::perms::others_exec, fs::perm_options::add);
  fs::create_directory_symlink(installation.libraries, fs::path(*path) / "lib");
  for (int abi = provider::kOldestProviderAbi; abi <= kLastProviderAbi; ++abi) {
    fs::create_symlink(fs::path("lib") / Installation::kProvider,
                       fmt::format("{}-rdmav{}.so", workspace.ProviderStem(), abi));
  }
  return workspace;
}

Workspace::~Workspace() {
  if (lock_) Remove(directory_);
}

std::string Workspace::ProviderStem() const { return directory_.path + "/liburxe"; }

void Workspace::KeepOpen(const Fd& kept) const {
  if (kept) fabric::SendWithFd(*janitor_, Word{}, *kept);
}

Result<> Workspace::HandOver() {
  if (!fabric::SendWithFd(*janitor_, Word{}, -1)) return Cannot("reach the run's janitor");
  // The command's descendants inherit the lock, and so keep the directory.
  if (fcntl(*lock_, F_DUPFD, kernel::kRunLockFd) < 0) fcntl(*lock_, F_DUPFD, STDERR_FILENO + 1);
  lock_ = Fd();
  return {};
}

}  // namespace urxe::launch
