#pragma once

#include <string>
#include <vector>

#include "tools/commands/import/listing.h"

namespace urxe::importer {

// What the listing shows and no profile can hold, as entries of `not_modelled`.
std::vector<std::string> Losses(const ListedDevice& device, const ListedPort& port,
                                unsigned kept_ports);

}  // namespace urxe::importer
