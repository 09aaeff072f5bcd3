#pragma once

#include <cstddef>
#include <string>

#include "tools/commands/matrix/trial.h"
#include "tools/lib/watch/status_line.h"

namespace urxe::matrix {

// On stderr: one line that keeps changing on a terminal, and a line for each run in a log.
class Progress {
 public:
  explicit Progress(size_t trials) : trials_(trials) {}

  // Call it at least once a second.
  void Running(const Trial& trial);
  void Ended(const Trial& trial);
  void Erase() const { line_.Erase(); }

 private:
  std::string Label(const Trial& trial) const;

  size_t trials_;
  watch::StatusLine line_;
  size_t ended_ = 0;
  size_t unexpected_ = 0;
  int shown_seconds_ = -1;
};

}  // namespace urxe::matrix
