#include "tools/conform/isolated.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <exception>

#include <fmt/core.h>

#include "tools/conform/harness/posix.h"
#include "tools/lib/watch/signals.h"

namespace urxe::conform {
namespace {

using test::Check;

constexpr size_t kLongestOutput = 8192;

Isolated::Notes* own_notes = nullptr;  // In an isolated process.

bool Conclude(Outcome outcome) {
  Outcome so_far = Outcome::kPassed;
  return own_notes->outcome.compare_exchange_strong(so_far, outcome);
}

sigset_t ChildSignal() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGCHLD);
  return set;
}

[[noreturn]] void BeTheProcess(const std::function<void()>& body, int output, pid_t runner) {
  const sigset_t child_signal = ChildSignal();
  sigprocmask(SIG_UNBLOCK, &child_signal, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != runner) _exit(0);
  const rlimit no_core = {};
  setrlimit(RLIMIT_CORE, &no_core);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  try {
    body();
  } catch (const std::exception& error) {
    Fail(error.what());
  }
  std::fflush(nullptr);
  own_notes->finished = true;
  _exit(0);
}

}  // namespace

void* MapShared(size_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Check(start != MAP_FAILED, "mmap");
  return start;
}

void UnmapShared(void* start, size_t size) { munmap(start, size); }

Isolated::Isolated(const std::function<void()>& body, Seconds limit)
    : limit_(limit), output_(memfd_create("output", MFD_CLOEXEC)) {
  Check(output_ && fcntl(*output_, F_SETFL, O_APPEND) == 0, "memfd_create");
  // It stays pending for AwaitAny. If it were ignored, there would be no status to wait for.
  const sigset_t child_signal = ChildSignal();
  sigprocmask(SIG_BLOCK, &child_signal, nullptr);
  signal(SIGCHLD, SIG_DFL);
  std::fflush(nullptr);
  const pid_t runner = getpid();
  pid_ = fork();
  Check(pid_ >= 0, "fork");
  if (pid_ != 0) return;
  own_notes = &*notes_;
  BeTheProcess(body, *output_, runner);
}

std::optional<Ending> Isolated::Poll() {
  int status = 0;
  const bool ended = waitpid(pid_, &status, WNOHANG) == pid_;
  if (!ended && Age() < limit_) return std::nullopt;
  // It is not waited for: one that hangs in a driver may never die.
  if (!ended) kill(pid_, SIGKILL);

  Ending ending = {notes_->outcome, notes_->reason, Output(), Age()};
  if (ending.outcome == Outcome::kSkipped || notes_->finished) return ending;
  ending.outcome = ended ? Outcome::kCrashed : Outcome::kHung;
  if (!ended) {
    ending.cause = fmt::format("it was stopped after {:g} s", limit_.count());
  } else if (WIFSIGNALED(status)) {
    ending.cause = "it died of " + watch::SignalName(WTERMSIG(status));
  } else {
    ending.cause = fmt::format("it exited with status {}", WEXITSTATUS(status));
  }
  return ending;
}

Ending Isolated::Wait() {
  for (;; AwaitAny()) {
    if (const std::optional<Ending> ending = Poll()) return *ending;
  }
}

void Isolated::AwaitAny() {
  const sigset_t child_signal = ChildSignal();
  const timespec moment = {.tv_nsec = 50'000'000};
  sigtimedwait(&child_signal, nullptr, &moment);
}

std::string Isolated::Output() const {
  std::string text(kLongestOutput, '\0');
  text.resize(std::max<ssize_t>(pread(*output_, text.data(), text.size(), 0), 0));
  if (text.size() == kLongestOutput) text += "\n(the rest is cut off)\n";
  return text;
}

void Fail(const std::string& message) {
  Conclude(Outcome::kFailed);
  std::puts(message.c_str());
  std::fflush(stdout);
}

void Skip(const std::string& reason) {
  if (Conclude(Outcome::kSkipped)) reason.copy(own_notes->reason, sizeof(own_notes->reason) - 1);
  own_notes->finished = true;
  _exit(0);
}

}  // namespace urxe::conform
