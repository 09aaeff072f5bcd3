// What was probably meant by a name that does not exist.
#pragma once

#include <span>
#include <string_view>

#include "emulator/os/result.h"

namespace urxe::text {

// `names` is not empty.
std::string_view Nearest(std::string_view wrong, std::span<const std::string_view> names);

// As in: there is no capability "sqr"; the nearest is srq
tl::unexpected<Refusal> Unknown(std::string_view kind, std::string_view wrong,
                                std::span<const std::string_view> names);

}  // namespace urxe::text
