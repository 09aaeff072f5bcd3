// What a program has used, set against the built-in profiles.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "tools/lib/profile/keys.h"

namespace urxe::audit {

// The device does not find out what kind of memory was registered, so it is not certain that this
// quirk refuses the program.
inline constexpr std::string_view kPersistentMemoryQuirk = "flush-needs-persistent-memory";

struct Amount {
  std::string_view key;
  uint64_t value;
};

struct PagedOperations {
  std::string_view key;  // As in "odp_rc".
  profile::Words operations;
};

// By the names of profile keys: what was used, or the part of it that a profile does not give.
struct Needs {
  bool Empty() const {
    return capabilities.empty() && paging.empty() && limits.empty() && quirks.empty();
  }

  std::vector<std::string_view> capabilities;
  std::vector<PagedOperations> paging;
  std::vector<Amount> limits;            // The peaks, or a profile's limits that are below them.
  std::vector<std::string_view> quirks;  // That would refuse the program.
};

struct Shortfall {
  std::string_view profile;
  Needs unmet;
};

struct Assessment {
  Needs used;
  std::vector<Shortfall> profiles;  // Every built-in one.
};

// From the Usage::needed of each device.
Result<Assessment> Assess(std::span<const Profile> needed);

}  // namespace urxe::audit
