// From the output of ibv_devinfo to the text of a profile.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "emulator/os/result.h"

namespace urxe::importer {

struct Choices {
  std::optional<std::string> device;  // A name, or a position from 1.
  std::optional<unsigned> port;
  std::optional<std::string> like;  // The profile that supplies what the listing lacks.
};

struct Imported {
  std::string profile;
  std::vector<std::string> notes;  // What was chosen, assumed and adapted, a line each.
};

Result<Imported> Import(std::string_view listing, const Choices& choices = {});

}  // namespace urxe::importer
