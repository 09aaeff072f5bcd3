// What the programs of the benchmark share: a clock, and one way to fail.
#pragma once

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <span>
#include <system_error>

#include <fmt/core.h>

namespace urxe::benchmark {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline void Check(bool succeeded, const char* call) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), call);
}

// Calls `body` with the arguments after the program's name, and reports what it throws.
inline int RunProgram(void (*body)(std::span<char*>), int argc, char** argv) try {
  body({argv + 1, argv + argc});
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}: {}\n", program_invocation_short_name, error.what());
  return EXIT_FAILURE;
}

}  // namespace urxe::benchmark
