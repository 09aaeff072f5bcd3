#ifndef URXE_EMULATOR_OS_TIME_H_
#define URXE_EMULATOR_OS_TIME_H_

#include <chrono>

namespace urxe {

using Time = std::chrono::steady_clock::time_point;
using Duration = std::chrono::nanoseconds;
inline constexpr Time kNever = Time::max();

}  // namespace urxe

#endif  // URXE_EMULATOR_OS_TIME_H_
