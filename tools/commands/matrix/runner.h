#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/commands/matrix/options.h"
#include "tools/commands/matrix/output_log.h"
#include "tools/commands/matrix/progress.h"
#include "tools/commands/matrix/trial.h"
#include "tools/lib/watch/signals.h"
#include "tools/lib/watch/watched_run.h"

namespace urxe::matrix {

// Carries out trials, one at a time, and leaves no process of one to meet the next.
class Runner {
 public:
  Runner(const Options& options, const std::vector<std::string>& command,
         const watch::Signals& signals, Progress& progress, check::Reader& reader)
      : options_(options),
        command_(command),
        signals_(signals),
        progress_(progress),
        reader_(reader) {}

  // Fills in what became of it. Returns whether the command could be executed.
  Result<bool> Run(Trial& trial);

  // The signal that has asked us to stop.
  std::optional<int> Interruption();

 private:
  struct Running {
    watch::WatchedRun run;
    Fd output;
    OutputLog log;
  };

  Result<Running> Start(const Trial& trial);
  // Returns its wait status, unless it hangs or we are interrupted.
  std::optional<int> AwaitCommand(Running& running, Trial& trial);
  // Returns how many processes there were.
  size_t EndProcesses(Running& running);
  // Keeps the output for that long, or until a signal comes.
  void Listen(Running& running, Seconds duration);
  static size_t KeepOutput(Running& running);

  const Options& options_;
  const std::vector<std::string>& command_;
  const watch::Signals& signals_;
  Progress& progress_;
  check::Reader& reader_;
  std::optional<int> interruption_;
};

}  // namespace urxe::matrix
