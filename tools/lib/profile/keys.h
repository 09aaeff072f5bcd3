// The keys of a profile file: one table for reading, --set, show and diff.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "emulator/profile/profile.h"

namespace urxe::profile {

using Words = std::vector<std::string>;
using Value = std::variant<uint64_t, bool, std::string, Words>;

// In the order of Value's alternatives.
enum class Type : uint8_t { kInteger, kBoolean, kString, kList };

struct Key {
  // Refuses another type, and what is out of range. It does not look at other keys.
  Result<> Set(Profile& profile, const Value& value) const;
  // The value as a file has it.
  std::string Text(const Profile& profile) const;
  // What it takes, as in "an integer from 1 to 255".
  std::string Expected() const;

  std::string_view section;
  std::string_view name;  // Unique across sections.
  std::string_view meaning;
  Type type;

  // Of an integer. max_mtu is in bytes.
  uint64_t least = 0;
  uint64_t most = 0;
  bool hexadecimal = false;
  // Of a string or of the items of a list, if they are names.
  std::vector<std::string_view> choices;

  // The one that a key of [capabilities] stands for.
  std::optional<Capability> capability;
  // A device that has any of these cannot have 0 here.
  Capabilities needed_by;

  std::function<Value(const Profile&)> get;
  std::function<Result<>(Profile&, const Value&)> store;  // For Set.
  // False where the value has no effect, or only repeats another key's.
  std::function<bool(const Profile&)> matters = [](const Profile&) { return true; };
};

// By section, in the order of a file.
std::span<const Key> Keys();

// These refuse with the nearest valid name. A key is NAME or SECTION.NAME.
Result<const Key*> FindKey(std::string_view name);
Result<Capability> FindCapability(std::string_view name);

// In TOML's syntax. Control characters are escaped, so it is safe on a terminal too.
std::string Quoted(std::string_view text);
std::string Quoted(const Words& words);

}  // namespace urxe::profile
