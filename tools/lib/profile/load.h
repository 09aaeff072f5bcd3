// From a name or a file to a Profile. A refusal names the file and the line.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/lib/profile/keys.h"

namespace urxe::profile {

inline constexpr int kFormatVersion = 1;

// A profile, and what its file and those that it extends say about it.
struct Described {
  Profile profile;
  std::string description;
  Words sources;
  Words guesses;  // Names of keys.
  Words not_modelled;
};

// In the order in which to list them.
std::vector<std::string_view> BuiltInNames();

// A built-in's name comes first; "./NAME" is always a file.
Result<Described> Load(const std::string& name_or_path);

// `origin` stands for the file in messages. It may extend a file in the working directory.
Result<Described> Parse(std::string_view text, const std::string& origin);

}  // namespace urxe::profile
