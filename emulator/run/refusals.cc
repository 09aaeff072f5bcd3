#include "emulator/run/refusals.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace urxe::run {

void Refusals::Slot::Write(std::string_view text) {
  when = Time();
  line[text.copy(line.data(), line.size() - 1)] = '\0';
  when = std::chrono::steady_clock::now();
}

Refusals::Line Refusals::Slot::Read() const {
  const Time written = when;
  if (written == Time()) return {};
  return {{line.data(), strnlen(line.data(), line.size())}, written};
}

void Refusals::Note(std::string_view text) {
  const uint32_t index = taken_++ % recent_.size();
  recent_[index].Write(text);
  latest_ = index;

  const pid_t self = getpid();
  if (std::ranges::any_of(firsts_, [&](const First& first) { return first.process == self; }))
    return;
  // With no slot free, the earlier lines are the ones to keep.
  for (First& first : firsts_) {
    if (pid_t nobody = 0; first.process.compare_exchange_strong(nobody, self))
      return first.slot.Write(text);
  }
}

void Refusals::NoteProgress() {
  for (First& first : firsts_) {
    if (first.process != 0 && first.process == getpid()) first.process = 0;
  }
}

Refusals::Line Refusals::Last() const { return recent_[latest_ % recent_.size()].Read(); }

std::vector<Refusals::Line> Refusals::Firsts() const {
  std::vector<Line> lines;
  for (const First& first : firsts_) {
    Line line = first.slot.Read();
    line.outlasted = first.process == 0;
    if (!line.text.empty()) lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace urxe::run
