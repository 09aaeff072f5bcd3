// The values that the shell's completion offers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace urxe::cli {

// `kind` is a value's name in --help, such as "KEY=VALUE". `before` is what has been typed of it,
// up to its last ',', '=' or ':'. A word that must go on ends with '='.
std::vector<std::string> Choices(std::string_view kind, std::string_view before);

}  // namespace urxe::cli
