#include "tools/lib/watch/signals.h"

#include <sys/prctl.h>

#include <cstdio>
#include <cstring>

#include "emulator/os/names.h"

namespace urxe::watch {

Result<Signals> Signals::Take(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGCHLD);
  for (const int signal : signals) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&set, signal);
  }
  Signals taken;
  taken.descriptor_ = Fd(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!taken.descriptor_) return Cannot("watch for signals");
  // Were it ignored, no child would leave a status.
  taken.on_child_before_ = std::signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &set, &taken.mask_before_);
  return taken;
}

std::optional<signalfd_siginfo> Signals::Next() const {
  signalfd_siginfo info{};
  if (read(*descriptor_, &info, sizeof(info)) != sizeof(info)) return std::nullopt;
  return info;
}

void Signals::GiveBack() const {
  std::signal(SIGCHLD, on_child_before_);
  sigprocmask(SIG_SETMASK, &mask_before_, nullptr);
}

std::string SignalName(int signal) {
  const std::string_view name = SignalAbbreviation(signal);
  return name.empty() ? fmt::format("SIG{}", signal) : std::string(name);
}

void DieOf(int signal) {
  std::fflush(nullptr);
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(signal, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  raise(signal);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  _exit(128 + signal);
}

}  // namespace urxe::watch
