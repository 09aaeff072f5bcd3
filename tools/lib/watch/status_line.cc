#include "tools/lib/watch/status_line.h"

#include <unistd.h>

#include <cstdlib>
#include <string_view>
#include <tuple>

namespace urxe::watch {
namespace {

bool IsTerminal() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && terminal != nullptr && std::string_view(terminal) != "dumb";
}

void Write(const std::string& text) {
  std::ignore = write(STDERR_FILENO, text.data(), text.size());
}

}  // namespace

StatusLine::StatusLine() : on_terminal_(IsTerminal()) {}

void StatusLine::Show(const std::string& text) const {
  // Without wrapping, or the next line could not replace it.
  Write(on_terminal_ ? "\r\033[K\033[?7l" + text + "\033[?7h" : text + '\n');
}

void StatusLine::Erase() const {
  if (on_terminal_) Write("\r\033[K");
}

}  // namespace urxe::watch
