#pragma once

#include <cstdio>
#include <cstdlib>

namespace urxe::test {

inline void Require(bool holds, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (holds) return;
  std::fprintf(stderr, "%s:%d: failed\n", file, line);
  std::_Exit(1);
}

}  // namespace urxe::test
