// Which findings are set aside.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "emulator/os/result.h"
#include "tools/lib/check/finding.h"

namespace urxe::check {

struct Suppression {
  bool Matches(const Mistake& mistake) const;

  std::string origin;  // As in "--allow" or "urxe.supp:7".
  Kind kind;
  std::string frame;  // A glob for a function, a file or a module. Empty for any.
};

// A refusal lists the kinds.
Result<Kind> KindNamed(std::string_view name);
Result<std::vector<Suppression>> ParseSuppressions(std::string_view text,
                                                   const std::string& origin);

}  // namespace urxe::check
