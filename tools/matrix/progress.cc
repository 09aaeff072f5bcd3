#include "tools/matrix/progress.h"

#include <unistd.h>

#include <cstdlib>
#include <string_view>

#include "tools/watch/report.h"

namespace urxe::matrix {
namespace {

// Some CI services end a job that is silent for long.
constexpr int kSecondsBetweenSignsOfLife = 30;

bool OnTerminal() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && terminal != nullptr && std::string_view(terminal) != "dumb";
}

// Progress that cannot be shown is no reason to stop.
void Show(const std::string& text) { std::ignore = write(STDERR_FILENO, text.data(), text.size()); }

}  // namespace

Progress::Progress(size_t trials) : trials_(trials), on_terminal_(OnTerminal()) {}

std::string Progress::Label(const Trial& trial) const {
  return fmt::format("[{}/{}] {}", ended_ + 1, trials_, watch::AsText(trial.name));
}

void Progress::Running(const Trial& trial) {
  const int seconds = static_cast<int>(trial.time.count());
  if (seconds == std::exchange(shown_seconds_, seconds)) return;
  if (on_terminal_) {
    // Without wrapping, or the next line could not replace it.
    Show(fmt::format("\r\033[K\033[?7l{}: {} s{}\033[?7h", Label(trial), seconds,
                     unexpected_ == 0 ? "" : fmt::format(" ({} unexpected so far)", unexpected_)));
  } else if (seconds > 0 && seconds % kSecondsBetweenSignsOfLife == 0) {
    Show(fmt::format("{}: still running after {} s\n", Label(trial), seconds));
  }
}

void Progress::Ended(const Trial& trial) {
  Erase();
  if (!on_terminal_) Show(fmt::format("{}: {}\n", Label(trial), Name(trial.outcome)));
  ++ended_;
  if (!trial.AsExpected()) ++unexpected_;
  shown_seconds_ = -1;
}

void Progress::Erase() const {
  if (on_terminal_) Show("\r\033[K");
}

}  // namespace urxe::matrix
