// Lays what a listing shows over a model, which supplies the rest.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "emulator/profile/profile.h"
#include "tools/commands/import/listing.h"

namespace urxe::importer {

struct Translation {
  bool IsGuess(std::string_view key) const { return !shown.contains(key) || remarks.contains(key); }

  Profile profile;
  std::set<std::string_view> shown;  // The keys that the listing settles.
  // For a key whose value is neither simply the listing's nor the model's: why.
  std::map<std::string_view, std::string> remarks;
  std::vector<std::string_view> missing;  // Labels that a whole listing has.
  std::vector<std::string> not_modelled;
};

Translation Translate(const ListedDevice& device, const ListedPort& port, const Profile& model);

}  // namespace urxe::importer
