// The masks of a listing, which may be given as a number, by name, or both.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "tools/commands/import/listing.h"

namespace urxe::importer {

// Empty if the listing lacks the mask, or may lack part of it.
std::optional<uint64_t> MaskOf(const ListedDevice& device, std::string_view label);

}  // namespace urxe::importer
