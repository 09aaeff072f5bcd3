#pragma once

#include <chrono>

namespace urxe {

using Time = std::chrono::steady_clock::time_point;
using Duration = std::chrono::nanoseconds;
inline constexpr Time kNever = Time::max();

}  // namespace urxe
