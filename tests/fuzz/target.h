// What each fuzz target defines, and how it fails.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "emulator/os/result.h"
#include "tests/fuzz/input.h"

namespace urxe::fuzz {

struct Start {
  size_t longest_input = 1024;
  std::vector<std::string> seeds;  // Random ones if there are none.
  std::vector<std::string> words;  // Its dictionary.
  // What a run must count at least once, or it has stayed too shallow to prove anything.
  std::vector<std::string> goals;
};

// A program has one, as a global. `prepare` runs once, before any input.
struct Target {
  Target(Start (*prepare)(), void (*fuzz)(Input&)) noexcept;
};

// Notes how deep the inputs get. The totals are printed at the end.
void Count(std::string_view what, uint64_t times = 1);

[[noreturn]] void Fail(std::string_view what);

inline void Require(bool holds, std::string_view otherwise) {
  if (!holds) Fail(otherwise);
}

template <typename T>
T Must(Result<T> result) {
  if (!result) Fail(result.error().cause);
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

// A file in memory, which lasts as long as the process. Returns its path.
std::string FileWith(std::string_view content);

}  // namespace urxe::fuzz
