// A file that describes a cluster's hosts. A refusal names the file and the line.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/lib/launch/devices.h"

namespace urxe::cluster {

// Hosts that are alike.
struct HostGroup {
  launch::Machine machine;  // It may have no name yet, and its devices have no interfaces.
  unsigned count = 1;
  unsigned line = 0;
};

// `options` give the profile where the file names none. Their --profile overrides the file's, and
// their --set and --without apply to every NIC.
Result<std::vector<HostGroup>> ParseDescription(std::string_view text, const std::string& origin,
                                                const launch::RunOptions& options);

// The built-in "gpu", or a file.
Result<std::vector<HostGroup>> LoadDescription(const std::string& name_or_path,
                                               const launch::RunOptions& options);

}  // namespace urxe::cluster
