#include "tools/commands/env/caller.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

#include <fmt/core.h>

namespace urxe::env {
namespace {

struct Process {
  pid_t parent;
  bool subshell;  // It has executed no program since it was forked.
};

std::optional<Process> Describe(pid_t pid) {
  constexpr unsigned kForkedWithoutExec = 0x40;  // PF_FORKNOEXEC
  std::string status;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), status, '\0');
  // After the name: state, parent, group, session, terminal, its group, flags.
  const char* fields = status.c_str() + (status.rfind(')') + 1);
  pid_t parent = 0;
  unsigned flags = 0;
  if (std::sscanf(fields, " %*c %d %*d %*d %*d %*d %u", &parent, &flags) != 2) return std::nullopt;
  return Process{parent, (flags & kForkedWithoutExec) != 0};
}

// For `COMMAND >FILE`, these shells redirect their own output until the command has ended.
bool RedirectsItself(pid_t pid) {
  std::error_code ignored;
  const std::filesystem::path program =
      std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid), ignored).filename();
  return program == "dash" || program == "busybox";
}

bool PassesOurOutputOn(pid_t pid) {
  struct stat ours {};
  struct stat theirs {};
  return isatty(STDOUT_FILENO) == 0 && fstat(STDOUT_FILENO, &ours) == 0 &&
         stat(fmt::format("/proc/{}/fd/1", pid).c_str(), &theirs) == 0 &&
         ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino &&
         !(S_ISREG(ours.st_mode) && RedirectsItself(pid));
}

}  // namespace

pid_t Caller() {
  pid_t pid = getppid();
  while (const std::optional<Process> process = Describe(pid)) {
    if (process->parent == 0 || !(process->subshell || PassesOurOutputOn(pid))) break;
    pid = process->parent;
  }
  return pid;
}

}  // namespace urxe::env
