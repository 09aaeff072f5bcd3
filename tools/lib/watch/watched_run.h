#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "emulator/check/finding_log.h"
#include "emulator/run/run_state.h"
#include "tools/lib/launch/options.h"
#include "tools/lib/watch/findings.h"
#include "tools/lib/watch/signals.h"

namespace urxe::watch {

// A run in a child process, whose state can be read after it has ended.
class WatchedRun {
 public:
  // The child calls `arrange` first. It is killed if this process dies.
  static Result<WatchedRun> Start(const launch::RunOptions& options,
                                  const std::vector<std::string>& command,
                                  const std::function<void()>& arrange);

  pid_t Pid() const { return pid_; }

  // Reaps every child that has ended. Returns the command's wait status, once it has one.
  std::optional<int> Reap();
  // Waits for that status. Meanwhile it passes signals on, and calls `tick` now and then, if given.
  int Await(const Signals& signals, const std::function<void()>& tick = nullptr);
  // Whether that status is ours, for a command that could not be executed. Its stderr says why.
  bool NeverExecuted() const;

  // Of this run, and of those that were nested in it.
  Findings Gather() const;
  // Null unless its options asked for a check.
  const check::FindingLog* Log() const {
    return log_.Bytes().empty() ? nullptr : &log_.As<check::FindingLog>();
  }

 private:
  WatchedRun() = default;

  pid_t pid_ = 0;
  Fd child_;  // A socket.
  run::RunDirectory directory_;
  Mapping state_;  // Keeps the directory.
  Mapping log_;
  std::optional<int> status_;
};

}  // namespace urxe::watch
