#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

#include "tools/lib/launch/options.h"

namespace urxe::crashtest {

// The exit statuses besides 0.
inline constexpr int kCaught = 1;
inline constexpr int kNoVerdict = 2;

struct Options {
  std::filesystem::path KeptImage() const { return std::filesystem::path(keep) / "image"; }
  std::filesystem::path KeptReport() const { return std::filesystem::path(keep) / "report.txt"; }

  launch::RunOptions run;
  std::string file;
  std::string check;
  std::string keep = "urxe-crashtest";
  size_t images = 1000;
  double timeout = 60;
};

}  // namespace urxe::crashtest
