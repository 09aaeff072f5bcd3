#pragma once

#include <string>
#include <string_view>

namespace urxe::text {

// As one word for a POSIX shell.
inline std::string ShellQuoted(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return quoted + "'";
}

}  // namespace urxe::text
