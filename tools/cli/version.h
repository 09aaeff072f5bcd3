#ifndef URXE_TOOLS_CLI_VERSION_H_
#define URXE_TOOLS_CLI_VERSION_H_

namespace urxe::cli {

// The packages, the man page and urxe.pc take it from `urxe --version`.
inline constexpr const char* kVersion = "0.1.0";

}  // namespace urxe::cli

#endif  // URXE_TOOLS_CLI_VERSION_H_
