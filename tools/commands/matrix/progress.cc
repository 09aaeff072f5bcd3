#include "tools/commands/matrix/progress.h"

#include <utility>

#include "tools/lib/watch/report.h"

namespace urxe::matrix {
namespace {

// Some CI services end a job that is silent for long.
constexpr int kSecondsBetweenSignsOfLife = 30;

}  // namespace

std::string Progress::Label(const Trial& trial) const {
  return fmt::format("[{}/{}] {}", ended_ + 1, trials_, watch::AsText(trial.name));
}

void Progress::Running(const Trial& trial) {
  const int seconds = static_cast<int>(trial.time.count());
  if (seconds == std::exchange(shown_seconds_, seconds)) return;
  if (line_.OnTerminal()) {
    line_.Show(
        fmt::format("{}: {} s{}", Label(trial), seconds,
                    unexpected_ == 0 ? "" : fmt::format(" ({} unexpected so far)", unexpected_)));
  } else if (seconds > 0 && seconds % kSecondsBetweenSignsOfLife == 0) {
    line_.Show(fmt::format("{}: still running after {} s", Label(trial), seconds));
  }
}

void Progress::Ended(const Trial& trial) {
  Erase();
  if (!line_.OnTerminal()) line_.Show(fmt::format("{}: {}", Label(trial), Name(trial.outcome)));
  ++ended_;
  if (!trial.AsExpected()) ++unexpected_;
  shown_seconds_ = -1;
}

}  // namespace urxe::matrix
