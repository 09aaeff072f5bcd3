#include "tools/commands/env/env.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <exception>

#include "emulator/os/fd.h"
#include "tools/commands/env/caller.h"
#include "tools/lib/launch/run.h"
#include "tools/lib/text/quoting.h"

namespace urxe::env {
namespace {

// urxe-janitor would end the run at once if it could not wait for the owner.
Result<> CheckOwner(pid_t owner) {
  if (owner == 0)
    return Refuse(ESRCH, "the caller is outside this container; name a process with --owner");
  if (Fd(static_cast<int>(syscall(__NR_pidfd_open, owner, 0)))) return {};
  return Refuse(errno, "cannot wait for process {}: {}; give --owner a live one, or use `urxe run`",
                owner, std::strerror(errno));
}

Result<std::string> Variables(bool for_shell) {
  std::string text;
  for (const char* name : launch::kRunVariables) {
    const char* value = std::getenv(name);
    if (value == nullptr) continue;
    if (for_shell) {
      text += fmt::format("export {}={}\n", name, text::ShellQuoted(value));
    } else if (std::strpbrk(value, "\r\n") == nullptr) {
      text += fmt::format("{}={}\n", name, value);
    } else {
      return Refuse(EINVAL, "the value of {} has a line break; use --format sh", name);
    }
  }
  return text;
}

}  // namespace

Result<std::string> StartEnv(launch::EnvOptions options) try {
  if (!options.run.owner) options.run.owner = Caller();
  return CheckOwner(*options.run.owner)
      .and_then([&] { return launch::Prepare(options.run); })
      .and_then([&] { return Variables(options.format == "sh"); });
} catch (const std::exception& error) {
  return Refuse(EIO, "{}", error.what());
}

void MakeEvalFail(const launch::EnvOptions& options) {
  if (options.format == "sh" && isatty(STDOUT_FILENO) == 0)
    dprintf(STDOUT_FILENO, "(exit %d)\n", launch::kFailed);
}

}  // namespace urxe::env
