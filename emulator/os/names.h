// The names of constants, which glibc has only since 2.32.
#pragma once

#include <string_view>

namespace urxe {

// As in "EINVAL" and "SIGTERM". Empty for a number that has no name.
std::string_view ErrnoName(int error);
std::string_view SignalAbbreviation(int signal);

}  // namespace urxe
