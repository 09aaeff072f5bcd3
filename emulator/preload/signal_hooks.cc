// Keeps the emulator's handler for SIGSEGV and SIGBUS ahead of those that the program installs,
// and tells it when they may have been blocked.
#include <csignal>

#include "emulator/preload/hook.h"
#include "emulator/preload/loader.h"

namespace urxe::preload {
namespace {

const kernel::Emulator* EmulatorOf(int number) {
  return number == SIGSEGV || number == SIGBUS ? LoadedEmulator() : nullptr;
}

sighandler_t SetHandler(const kernel::Emulator& emulator, int number, sighandler_t handler,
                        int flags) {
  struct sigaction action {};
  struct sigaction old {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  return emulator.fault_sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

// mlx5's doorbells raise SIGBUS, and a fault that is blocked kills the process.
const sigset_t* Sparing(int how, const sigset_t* set, sigset_t& copy) {
  if (!RingsByFaults() || set == nullptr || how == SIG_UNBLOCK) return set;
  copy = *set;
  sigdelset(&copy, SIGBUS);
  return &copy;
}

int MaskChanged(int result) {
  if (const kernel::Emulator* emulator = LoadedEmulator()) emulator->signal_mask_changed();
  return result;
}

}  // namespace

URXE_HOOK(int, sigprocmask, (int how, const sigset_t* set, sigset_t* old)) {
  sigset_t copy;
  return MaskChanged(next_sigprocmask(how, Sparing(how, set, copy), old));
}

URXE_HOOK(int, pthread_sigmask, (int how, const sigset_t* set, sigset_t* old)) {
  sigset_t copy;
  return MaskChanged(next_pthread_sigmask(how, Sparing(how, set, copy), old));
}

URXE_HOOK(int, sigaction, (int number, const struct sigaction* action, struct sigaction* old)) {
  struct sigaction copy {};
  if (RingsByFaults() && action != nullptr) {
    copy = *action;
    sigdelset(&copy.sa_mask, SIGBUS);
    action = &copy;
  }
  const kernel::Emulator* emulator = EmulatorOf(number);
  return emulator != nullptr ? emulator->fault_sigaction(number, action, old)
                             : next_sigaction(number, action, old);
}

URXE_HOOK(sighandler_t, signal, (int number, sighandler_t handler)) {
  const kernel::Emulator* emulator = EmulatorOf(number);
  return emulator != nullptr ? SetHandler(*emulator, number, handler, SA_RESTART)
                             : next_signal(number, handler);
}

// What `signal` is in a program compiled as strict ISO C.
URXE_HOOK(sighandler_t, __sysv_signal, (int number, sighandler_t handler)) {
  const kernel::Emulator* emulator = EmulatorOf(number);
  return emulator != nullptr
             ? SetHandler(*emulator, number, handler, static_cast<int>(SA_RESETHAND | SA_NODEFER))
             : next___sysv_signal(number, handler);
}

}  // namespace urxe::preload
