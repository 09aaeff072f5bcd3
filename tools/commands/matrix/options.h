#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/lib/check/reader.h"
#include "tools/lib/launch/options.h"

namespace urxe::matrix {

struct Options {
  std::vector<std::string> profiles;
  bool without_each = false;
  std::vector<std::string> expected_failures;  // RUN[,RUN...][=REASON]
  double timeout = 60;
  std::string logs = "urxe-matrix";
  std::optional<std::string> junit;
  std::optional<std::string> json;
  bool no_check = false;
  check::Options check;
  launch::RunOptions run;  // What all runs share.
};

}  // namespace urxe::matrix
