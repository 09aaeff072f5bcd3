#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "emulator/os/result.h"
#include "tools/commands/crashtest/options.h"
#include "tools/lib/watch/signals.h"

namespace urxe::crashtest {

inline constexpr std::string_view kPlaceholder = "{}";

// Whether it needs no quoting in a shell.
bool IsPlain(char character);

// The shell command, with the path as one word in each {}, within quotes too.
std::string WithPath(std::string_view command, const std::string& path);

// As in "exited with status 1" or "died of SIGSEGV".
std::string Ending(int wait_status);

struct Objection {
  std::string ending;
  std::string output;  // The last of it.
};

// Runs the checker on an image, and leaves none of its processes. It calls `tick` several times a
// second. Empty if the image passes.
Result<std::optional<Objection>> Check(const Options& options, const std::string& image,
                                       const watch::Signals& signals,
                                       const std::function<void()>& tick);

}  // namespace urxe::crashtest
