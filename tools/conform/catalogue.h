// The cases that are linked into this program. Only this knows how GoogleTest runs one.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "emulator/os/result.h"
#include "tools/conform/rule.h"

namespace urxe::conform {

struct Case {
  bool Matches(const std::string& glob) const;
  void RunHere() const;  // Within an Isolated.

  std::string area;
  std::string name;  // As in "completions.Cq.OverrunCanBeIgnored".
  std::string test;  // GoogleTest's name for it.
  Rule rule;
};

// By area. Call it once.
Result<std::vector<Case>> Catalogue();

// All, if there are no `filters`. Each must match something.
Result<std::vector<Case>> Select(std::vector<Case> cases, std::span<const std::string> filters);

}  // namespace urxe::conform
