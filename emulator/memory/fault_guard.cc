#include "emulator/memory/fault_guard.h"

#include <pthread.h>

#include <atomic>
#include <csetjmp>
#include <mutex>

// glibc's other name for sigaction, which nobody intercepts. ThreadSanitizer would wrap our handler
// in one of its own, which does not survive the long jump.
extern "C" int RealSigaction(int signal, const struct sigaction* action,
                             struct sigaction* old) __asm__("__sigaction");

namespace urxe::memory {
namespace {

std::atomic<bool> installed;
bool (*claim_segv)(uintptr_t address);
bool (*claim_bus)(uintptr_t address);
struct sigaction program_segv;
struct sigaction program_bus;

// This TLS model never allocates, so the signal handler may use it.
[[gnu::tls_model("initial-exec")]] thread_local sigjmp_buf* recovery_point;
[[gnu::tls_model("initial-exec")]] thread_local bool thread_prepared;

struct sigaction& ProgramAction(int signal) {
  return signal == SIGSEGV ? program_segv : program_bus;
}

bool IsFault(const siginfo_t* info) { return info->si_code > 0; }

// Does what the kernel would have done with the program's action.
void PassToProgram(int signal, siginfo_t* info, void* context) {
  const struct sigaction action = ProgramAction(signal);
  if (action.sa_handler == SIG_IGN && !IsFault(info)) return;
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    struct sigaction fatal {};
    RealSigaction(signal, &fatal, nullptr);
    // A fault recurs on return, so the core dump shows its true place.
    if (!IsFault(info)) raise(signal);
    return;
  }

  if ((action.sa_flags & SA_RESETHAND) != 0) ProgramAction(signal) = {};
  sigset_t mask = action.sa_mask;
  if ((action.sa_flags & SA_NODEFER) == 0) sigaddset(&mask, signal);
  pthread_sigmask(SIG_BLOCK, &mask, nullptr);
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(signal, info, context);
  } else {
    action.sa_handler(signal);
  }
}

void OnSignal(int signal, siginfo_t* info, void* context) {
  const auto claim = signal == SIGSEGV ? claim_segv : claim_bus;
  if (claim != nullptr && IsFault(info) && claim(reinterpret_cast<uintptr_t>(info->si_addr)))
    return;
  if (recovery_point != nullptr && IsFault(info)) siglongjmp(*recovery_point, 1);
  PassToProgram(signal, info, context);
}

void Install() {
  struct sigaction action {};
  action.sa_sigaction = OnSignal;
  // SA_NODEFER saves the jump a system call to restore the mask. Go requires SA_ONSTACK.
  action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK | SA_RESTART;
  RealSigaction(SIGSEGV, &action, &program_segv);
  RealSigaction(SIGBUS, &action, &program_bus);
  installed = true;
}

[[gnu::noinline]] void PrepareThread() {
  static std::once_flag once;
  std::call_once(once, Install);
  // Workers often block every signal, and a blocked fault kills the process.
  sigset_t faults;
  sigemptyset(&faults);
  sigaddset(&faults, SIGSEGV);
  sigaddset(&faults, SIGBUS);
  pthread_sigmask(SIG_UNBLOCK, &faults, nullptr);
  thread_prepared = true;
}

}  // namespace

void UnblockFaults() {
  if (!thread_prepared) PrepareThread();
}

bool RunGuarded(void (*access)(void* context), void* context) {
  UnblockFaults();
  sigjmp_buf here;
  if (sigsetjmp(here, /*savemask=*/0) != 0) {
    recovery_point = nullptr;
    return false;
  }
  recovery_point = &here;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  access(context);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  recovery_point = nullptr;
  return true;
}

void ClaimFaultsWith(int signal, bool (*claim)(uintptr_t address)) {
  (signal == SIGSEGV ? claim_segv : claim_bus) = claim;
}

void OnSignalMaskChanged() { thread_prepared = false; }

int ProgramSigaction(int signal, const struct sigaction* action, struct sigaction* old) {
  if (!installed) return RealSigaction(signal, action, old);
  const struct sigaction before = ProgramAction(signal);
  if (action != nullptr) ProgramAction(signal) = *action;
  if (old != nullptr) *old = before;
  return 0;
}

}  // namespace urxe::memory
