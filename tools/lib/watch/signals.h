#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <initializer_list>
#include <optional>
#include <string>

#include "emulator/os/fd.h"
#include "emulator/os/result.h"

namespace urxe::watch {

// Takes SIGCHLD and other signals through a descriptor, for the rest of the process's life.
class Signals {
 public:
  // Leaves out the signals that are ignored, as under nohup.
  static Result<Signals> Take(std::initializer_list<int> signals);

  int Descriptor() const { return *descriptor_; }
  // Does not wait.
  std::optional<signalfd_siginfo> Next() const;
  // Restores the original mask and SIGCHLD handler, in a child.
  void GiveBack() const;

 private:
  Signals() = default;

  Fd descriptor_;
  sigset_t mask_before_{};
  sighandler_t on_child_before_ = SIG_DFL;
};

// As in "SIGSEGV".
std::string SignalName(int signal);

// Without a core file. A shell ends its script at Ctrl-C only if the command died of it.
[[noreturn]] void DieOf(int signal);

}  // namespace urxe::watch
