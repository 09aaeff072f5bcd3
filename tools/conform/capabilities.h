// What a device may or may not have: how it says so, and the least that uses it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tools/conform/harness/subject.h"
#include "tools/conform/rule.h"

namespace urxe::conform {

// What came of using something.
struct Attempt {
  // `use` reports a refusal as a std::system_error, and any later failure as another exception.
  static Attempt Of(const std::function<void()>& use);

  bool worked;
  int refusal;  // An errno, or 0.
  std::string failure;
};

struct Capability {
  // The suite that has one case for each capability.
  static constexpr const char* kSuite = "WorksOrIsRefused";

  // Empty if no query tells.
  std::optional<bool> IsClaimed() const;
  Attempt Try() const;
  bool IsCleanRefusal(int error) const;

  test::Ability ability;
  const char* name;
  const char* noun;
  Source source;
  bool (*claim)(const ibv_device_attr_ex&);  // May be null.
  void (*use)();
  int other_refusal = 0;  // An errno that is accepted as well as EOPNOTSUPP.
};

// In the order of Ability.
const std::vector<Capability>& Capabilities();

}  // namespace urxe::conform
