// A value, or the errno and the reason why there is none.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>
#include <tl/expected.hpp>

namespace urxe {

struct Refusal {
  int error;
  std::string cause;
};

template <typename T = void>
using Result = tl::expected<T, Refusal>;

// Cold, or the compiler takes the path that passes many checks for the rare one.
template <typename... Args>
[[gnu::cold]] tl::unexpected<Refusal> Refuse(int error, fmt::format_string<Args...> cause,
                                             Args&&... args) {
  return tl::unexpected(Refusal{error, fmt::format(cause, std::forward<Args>(args)...)});
}

// Refuses with errno, after a system call failed: "cannot ACTION: No such file or directory".
tl::unexpected<Refusal> Cannot(std::string_view action);

// Passes a failure on to the caller, whose value type may differ.
template <typename T, typename E>
tl::unexpected<E> Pass(tl::expected<T, E>& failed) {
  return tl::unexpected(std::move(failed.error()));
}

}  // namespace urxe
