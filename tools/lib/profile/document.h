// One profile file, taken apart. Only this knows TOML.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/lib/profile/settings.h"

namespace urxe::profile {

struct Document {
  static Result<Document> Parse(std::string_view text, const std::string& origin);

  std::optional<std::string> extends;
  std::string extends_origin;
  bool inherit_capabilities = true;
  std::string description;
  Words sources;
  Words guesses;
  Words not_modelled;
  std::vector<Setting> settings;
};

}  // namespace urxe::profile
