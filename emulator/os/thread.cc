#include "emulator/os/thread.h"

#include <fcntl.h>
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
#include <tuple>

#include "emulator/os/fd.h"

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

// The first thread counts until the process ends.
uint32_t ThreadsOfProcess() {
  const Fd file(open("/proc/self/status", O_RDONLY | O_CLOEXEC));
  std::array<char, 16 << 10> status{};
  std::ignore = read(*file, status.data(), status.size() - 1);
  const char* count = std::strstr(status.data(), "\nThreads:");
  const bool first_is_gone = std::strstr(status.data(), "\nState:\tZ") != nullptr;
  return count != nullptr && first_is_gone ? std::strtoul(std::strchr(count, ':') + 1, nullptr, 10)
                                           : 0;
}

bool OnlyQuietThreadsAreLeft() {
  const uint32_t starts = quiet_starts;
  const uint32_t ends = quiet_ends;
  return ThreadsOfProcess() == 1 + starts - ends && starts == quiet_starts && ends == quiet_ends;
}

}  // namespace

std::thread StartQuietThread(const char* name, std::function<void()> body) {
  const SignalsBlocked blocked;
  return std::thread([name, body = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    ++quiet_starts;
    body();
    ++quiet_ends;
  });
}

void ExitWithLastThread() {
  if (watching.exchange(true)) return;
  StartQuietThread("urxe-exit", [] {
    // Nothing tells of the end of a thread that someone else has started.
    while (!OnlyQuietThreadsAreLeft()) std::this_thread::sleep_for(std::chrono::milliseconds(50));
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
