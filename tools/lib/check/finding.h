// A finding of `urxe check`, as it is shown.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "emulator/check/kind.h"

namespace urxe::check {

// What is not known is empty.
struct SourceFrame {
  // As in "main (writer.c:140)", "main (writer+0x1a2b)" or "writer+0x1a2b".
  std::string Text() const;

  std::string function;
  std::string file;
  uint32_t line = 0;
  std::string module;
  uint64_t offset = 0;
};

struct SourcePlace {
  // Its innermost frames.
  std::string Text() const;

  Role role;
  std::vector<SourceFrame> frames;  // From the program's call outwards.
};

struct Mistake {
  // Its first line, without "urxe check: ".
  std::string Headline() const;
  std::string Text() const;
  // The same for those that are to be counted together.
  std::string Identity() const;

  Kind kind;
  std::string message;  // Of the first time.
  pid_t process;
  uint64_t count;
  std::vector<SourcePlace> places;
  std::string set_aside_by;  // Empty unless it is suppressed or allowed.
};

}  // namespace urxe::check
