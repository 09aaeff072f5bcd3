// Changing a profile, by the keys of one file or of one command line.
#pragma once

#include <string>
#include <vector>

#include "tools/lib/profile/keys.h"

namespace urxe::profile {

struct Setting {
  const Key* key;
  Value value;
  std::string origin;  // To begin a message with, as in "my.toml:7".
};

// Applies them as one, so their order matters only among those of the same key, where the last
// wins. Refuses a result that contradicts itself.
Result<Profile> Apply(Profile profile, std::vector<Setting> settings);

// For --set KEY=VALUE and --without CAPABILITY[,CAPABILITY].
Result<Profile> Adjust(const Profile& profile, const Words& assignments, const Words& without);

}  // namespace urxe::profile
