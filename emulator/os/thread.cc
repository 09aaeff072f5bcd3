#include "emulator/os/thread.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <tuple>

#include "emulator/os/own_proc.h"

namespace urxe {
namespace {

// A thread inherits its mask, so it never runs with another.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    // These two report our own accesses to memory that has gone.
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

std::atomic<uint32_t> quiet_starts;
std::atomic<uint32_t> quiet_ends;
std::atomic<bool> watching;

// Empty if /proc does not say, or one of our threads has come or gone meanwhile.
std::optional<uint32_t> ThreadsOfProgram() {
  const uint32_t starts = quiet_starts;
  const uint32_t ends = quiet_ends;
  std::array<char, 16 << 10> status{};
  std::ignore = pread(*OwnProc::Files().status, status.data(), status.size() - 1, 0);
  const char* count = std::strstr(status.data(), "\nThreads:");
  if (count == nullptr || starts != quiet_starts || ends != quiet_ends) return std::nullopt;
  // The first thread is listed until the process ends.
  const uint32_t gone = std::strstr(status.data(), "\nState:\tZ") != nullptr ? 1 : 0;
  return std::strtoul(std::strchr(count, ':') + 1, nullptr, 10) - gone - (starts - ends);
}

}  // namespace

std::thread StartQuietThread(const char* name, std::function<void()> body) {
  const SignalsBlocked blocked;
  // Counted only once it exists, so that the program never seems to have too few.
  std::thread thread([name, body = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    body();
    ++quiet_ends;
  });
  ++quiet_starts;
  return thread;
}

bool ProgramHasOneThread() { return ThreadsOfProgram() == 1; }

void ExitWithLastThread() {
  if (watching.exchange(true)) return;
  StartQuietThread("urxe-exit", [] {
    // Nothing tells of the end of a thread that someone else has started.
    while (ThreadsOfProgram() != 0) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
    std::exit(0);
  }).detach();
}

void ForgetQuietThreads() {
  quiet_ends = quiet_starts.load();
  watching = false;
}

void AskForPromptWakeUps() {
  if (sched_getscheduler(0) != SCHED_OTHER) return;
  // libc has neither the call nor its struct.
  struct {
    uint32_t size;
    uint32_t policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_ns;
    uint64_t deadline;
    uint64_t period;
  } attributes{.size = sizeof(attributes),
               .policy = SCHED_OTHER,
               .nice = getpriority(PRIO_PROCESS, 0),
               .slice_ns = 100'000};
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace urxe
