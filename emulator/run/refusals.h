#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "emulator/os/time.h"

namespace urxe::run {

// Lines of --explain that name a cause, kept whether or not they are printed. They lie in shared
// memory, and a writer may be killed at any point.
//
// One refusal brings others, in the process's clean-up and in its peers. So besides the last line,
// this keeps each process's first since it last made progress: created an object, posted to a queue
// that was full, or exited with 0. It has then probably coped, as after probing for a capability or
// testing an error.
class Refusals {
 public:
  struct Line {
    std::string text;  // Empty if there is none.
    Time when;
    bool outlasted = false;  // Its process has made progress since.
  };

  // These two are about the calling process.
  void Note(std::string_view text);
  void NoteProgress();

  // For when the run's processes have ended.
  Line Last() const;
  std::vector<Line> Firsts() const;

 private:
  struct Slot {
    void Write(std::string_view text);
    Line Read() const;

    std::atomic<Time> when;  // Zero until the line is whole.
    std::array<char, 384> line;
  };
  struct First {
    std::atomic<pid_t> process;  // Zero once it is outlasted, which frees the slot.
    Slot slot;
  };

  // Each writer fills a slot of its own, and then publishes its index.
  std::atomic<uint32_t> taken_;
  std::atomic<uint32_t> latest_;
  std::array<Slot, 8> recent_;
  std::array<First, 16> firsts_;
};

}  // namespace urxe::run
