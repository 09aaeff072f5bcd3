// What the files that users write have in common: TOML, with a format version.
#pragma once

#include <toml++/toml.h>

#include <string>
#include <string_view>

#include "emulator/os/result.h"

namespace urxe::text {

// Refuses a version above `newest` before all else: such a file's keys are not this release's to
// judge. `kind` is as in "profile".
Result<toml::table> ParseVersioned(std::string_view text, const std::string& origin,
                                   std::string_view kind, int64_t newest);

// As in "my-nic.toml:7".
std::string Where(const std::string& origin, const toml::node& node);

}  // namespace urxe::text
