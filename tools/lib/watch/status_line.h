#pragma once

#include <string>

namespace urxe::watch {

// Progress on stderr. If it cannot be shown, that is no reason to stop.
class StatusLine {
 public:
  StatusLine();

  bool OnTerminal() const { return on_terminal_; }
  // On a terminal it replaces the one before. In a log it is a line of its own.
  void Show(const std::string& text) const;
  void Erase() const;

 private:
  bool on_terminal_;
};

}  // namespace urxe::watch
