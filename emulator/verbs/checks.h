#pragma once

#include <algorithm>
#include <initializer_list>

#include "emulator/os/result.h"

namespace urxe::verbs {

inline Result<> AtMost(std::string_view name, uint64_t value, uint64_t limit) {
  if (value > limit) return Refuse(EINVAL, "{} {} exceeds the limit of {}", name, value, limit);
  return {};
}

// The first refusal, if there is one.
inline Result<> All(std::initializer_list<Result<>> checks) {
  const auto* failed = std::ranges::find_if(checks, [](const Result<>& check) { return !check; });
  return failed == checks.end() ? Result<>() : *failed;
}

}  // namespace urxe::verbs
