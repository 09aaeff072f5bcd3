// Chooses the profile that supplies what a listing does not show.
#pragma once

#include <string>

#include "tools/commands/import/listing.h"
#include "tools/lib/profile/load.h"

namespace urxe::importer {

struct Model {
  std::string name;
  std::string reason;  // As in "which has the same vendor and part".
  profile::Described described;
};

Model ChooseModel(const ListedDevice& device, const ListedPort& port);

}  // namespace urxe::importer
