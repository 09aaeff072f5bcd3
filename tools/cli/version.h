#pragma once

namespace urxe::cli {

// The packages, the man page and urxe.pc take it from `urxe --version`.
inline constexpr const char* kVersion = "0.1.0";

}  // namespace urxe::cli
