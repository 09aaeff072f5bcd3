#include "tools/lib/watch/watched_run.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>

#include "emulator/kernel/emulator_api.h"
#include "tools/lib/launch/nested_runs.h"
#include "tools/lib/launch/run.h"
#include "tools/lib/watch/descendants.h"

namespace urxe::watch {
namespace {

// The first byte of a message. The child is ready and names its directory, or has failed and says
// why. It executes the command only when the parent is ready too, and has mapped the state.
constexpr char kReady = '+';
constexpr char kFailure = '-';

void Tell(const Fd& other, char kind, const std::string& text = "") {
  const std::string message = kind + text;
  send(*other, message.data(), message.size(), MSG_NOSIGNAL);
}

Result<std::string> Hear(const Fd& other) {
  std::array<char, PATH_MAX> message{};
  const ssize_t size = TEMP_FAILURE_RETRY(recv(*other, message.data(), message.size(), 0));
  if (size <= 0) return Refuse(ECHILD, "the run was killed while it was being prepared");
  std::string text(message.data() + 1, size - 1);
  if (message[0] != kReady) return Refuse(ECHILD, "{}", text);
  return text;
}

Result<std::string> PrepareDirectory(const launch::RunOptions& options) try {
  if (auto prepared = launch::Prepare(options); !prepared) return Pass(prepared);
  const run::RunDirectory directory{std::getenv(kernel::kRunVariable)};
  return launch::Recruit(directory).map([&] { return directory.path; });
} catch (const std::exception& error) {
  return Refuse(EIO, "{}", error.what());
}

[[noreturn]] void BecomeCommand(const launch::RunOptions& options,
                                const std::vector<std::string>& command, const Fd& parent) {
  const Result<std::string> directory = PrepareDirectory(options);
  if (!directory) {
    Tell(parent, kFailure, directory.error().cause);
    _exit(launch::kFailed);
  }
  Tell(parent, kReady, *directory);
  if (!Hear(parent)) _exit(launch::kFailed);
  const int status = launch::Exec(command);
  Tell(parent, kFailure);
  _exit(status);
}

}  // namespace

Result<WatchedRun> WatchedRun::Start(const launch::RunOptions& options,
                                     const std::vector<std::string>& command,
                                     const std::function<void()>& arrange) {
  std::array<int, 2> pair{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair.data()) != 0)
    return Cannot("open a socket");
  WatchedRun run;
  run.child_ = Fd(pair[0]);
  Fd parent(pair[1]);
  run.pid_ = fork();
  if (run.pid_ < 0) return Cannot("start a process");
  if (run.pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    run.child_ = Fd();
    arrange();
    BecomeCommand(options, command, parent);
  }
  parent = Fd();

  auto state = Hear(run.child_).and_then([&](const std::string& directory) {
    run.directory_.path = directory;
    return run.directory_.MapState();
  });
  if (state && options.check.value_or(false)) {
    const Fd file(open(run.directory_.FindingLog().c_str(), O_RDONLY | O_CLOEXEC));
    auto log = Mapping::View(*file, sizeof(check::FindingLog));
    if (log) run.log_ = std::move(*log);
    if (!log) state = Pass(log);
  }
  Tell(run.child_, state ? kReady : kFailure);
  if (!state) {
    waitpid(run.pid_, nullptr, 0);
    return Pass(state);
  }
  run.state_ = std::move(*state);
  return run;
}

std::optional<int> WatchedRun::Reap() {
  if (const std::optional<int> status = ReapChildren(pid_); !status_) status_ = status;
  return status_;
}

int WatchedRun::Await(const Signals& signals, const std::function<void()>& tick) {
  constexpr int kTickMilliseconds = 250;
  while (true) {
    if (const std::optional<int> status = Reap()) return *status;
    pollfd signalled{signals.Descriptor(), POLLIN};
    if (poll(&signalled, 1, tick ? kTickMilliseconds : -1) == 0) tick();
    while (const auto signal = signals.Next()) {
      // What is typed at the terminal reaches the command by itself.
      const bool typed = signal->ssi_code == SI_KERNEL &&
                         (signal->ssi_signo == SIGINT || signal->ssi_signo == SIGQUIT);
      if (signal->ssi_signo != SIGCHLD && !typed) kill(pid_, signal->ssi_signo);
    }
  }
}

bool WatchedRun::NeverExecuted() const {
  char kind = 0;
  return recv(*child_, &kind, 1, MSG_DONTWAIT | MSG_PEEK) == 1;
}

Findings WatchedRun::Gather() const {
  Findings findings;
  findings.Add(state_.As<run::RunState>());
  for (const Mapping& nested : launch::NestedRuns(directory_))
    findings.Add(nested.As<run::RunState>());
  return findings;
}

}  // namespace urxe::watch
