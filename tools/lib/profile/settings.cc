#include "tools/lib/profile/settings.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <utility>

namespace urxe::profile {
namespace {

using enum Capability;

// Values that cannot stand together.
struct Conflict {
  std::vector<std::string_view> keys;  // The likeliest culprit first.
  std::string cause;
};

std::optional<Conflict> MissingBase(Capabilities all, std::string_view list) {
  const auto conflict = [&](std::string_view name, std::string_view base) {
    return Conflict{
        {list, name, base},
        fmt::format("{0} needs {1}, which is off; set {1} = true, or leave {0} out", name, base)};
  };
  for (const CapabilityInfo& info : kCapabilities) {
    if (all.Has(info.capability) && info.needs && !all.Has(*info.needs))
      return conflict(info.name, InfoOf(*info.needs).name);
  }
  if (all.Has(kFlush) && !all.Has(kFlushGlobal) && !all.Has(kFlushPersistent))
    return Conflict{{list, "flush"},
                    "flush needs flush-global or flush-persistent; set one to true"};
  return std::nullopt;
}

std::optional<Conflict> FindConflict(const Profile& profile) {
  const Advertised& said = profile.advertised;
  if (auto conflict = MissingBase(profile.capabilities, {})) return conflict;
  if (auto conflict = MissingBase(profile.capabilities | said.claimed, "claimed")) return conflict;
  for (const CapabilityInfo& info : kCapabilities) {
    if (said.claimed.Has(info.capability) && said.hidden.Has(info.capability))
      return Conflict{{"hidden", "claimed"},
                      fmt::format("{} is both claimed and hidden", info.name)};
    if (!profile.Has(info.capability)) continue;
    for (const Key& key : Keys()) {
      if (key.needed_by.Has(info.capability) && std::get<uint64_t>(key.get(profile)) == 0) {
        return Conflict{{key.name, info.name},
                        fmt::format("{0} is 0, but {1} is on; raise {0}, or set {1} = false",
                                    key.name, info.name)};
      }
    }
  }
  if (profile.gid_layout == GidLayout::kPaired && profile.gid_tbl_len % 2 != 0)
    return Conflict{{"gid_tbl_len", "gid_layout"}, "a paired gid_layout needs an even gid_tbl_len"};
  if (profile.quirks.inline_ignored_in_wqe_size && !profile.quirks.hns_wqe_sizing) {
    return Conflict{{"inline-ignored-in-wqe-size", "hns-wqe-sizing"},
                    "inline-ignored-in-wqe-size needs hns-wqe-sizing; set both or neither"};
  }
  return std::nullopt;
}

std::string_view Blame(const Conflict& conflict, const std::vector<Setting>& settings) {
  for (const std::string_view name : conflict.keys) {
    for (const Setting& setting : settings) {
      if (setting.key->name == name) return setting.origin;
    }
  }
  return settings.back().origin;
}

std::string_view Trimmed(std::string_view text, std::string_view padding = " \"'") {
  text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
  return text.substr(0, text.find_last_not_of(padding) + 1);
}

Words Split(std::string_view list) {
  Words words;
  while (!list.empty()) {
    const std::string_view word = list.substr(0, list.find(','));
    words.emplace_back(Trimmed(word));
    list.remove_prefix(std::min(word.size() + 1, list.size()));
  }
  return words;
}

std::optional<uint64_t> ParseInteger(std::string_view text) {
  if (text == "-1") return UINT64_MAX;
  const bool hexadecimal = text.starts_with("0x");
  if (hexadecimal) text.remove_prefix(2);
  uint64_t number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number, hexadecimal ? 16 : 10);
  if (error != std::errc() || stop != end) return std::nullopt;
  return number;
}

// Quotes and brackets may be left out. What is not of the key's type stays a string, for Set to
// refuse.
Value ParseValue(const Key& key, std::string_view text) {
  if (key.type == Type::kList) return Split(Trimmed(text, " []"));
  text = Trimmed(text);
  if (key.type == Type::kBoolean && (text == "true" || text == "false")) return text == "true";
  if (const auto number = ParseInteger(text); number && key.type == Type::kInteger) return *number;
  return std::string(text);
}

}  // namespace

Result<Profile> Apply(Profile profile, std::vector<Setting> settings) {
  if (settings.empty()) return profile;
  // In the table's order, what is advertised comes after what it may follow.
  std::ranges::stable_sort(settings, {}, &Setting::key);
  Capabilities added;
  Capabilities removed;
  for (const auto& [key, value, origin] : settings) {
    if (auto set = key->Set(profile, value); !set)
      return Refuse(EINVAL, "{}: {}", origin, set.error().cause);
    if (!key->capability) continue;
    const bool on = std::get<bool>(value);
    added = on ? added | *key->capability : added - *key->capability;
    removed = on ? removed - *key->capability : removed | *key->capability;
  }

  const Capabilities claimed = profile.advertised.claimed;
  profile.Remove(removed);
  // A capability that is asked for by name is not removed silently with the one that it needs. That
  // is a conflict.
  profile.capabilities = profile.capabilities | added;
  if (std::ranges::any_of(settings, [](const Setting& s) { return s.key->name == "claimed"; }))
    profile.advertised.claimed = claimed;

  if (const std::optional<Conflict> conflict = FindConflict(profile))
    return Refuse(EINVAL, "{}: {}", Blame(*conflict, settings), conflict->cause);
  return profile;
}

Result<Profile> Adjust(const Profile& profile, const Words& assignments, const Words& without) {
  std::vector<Setting> settings;
  for (const std::string_view assignment : assignments) {
    const std::string origin = "--set " + Quoted(assignment);
    const size_t equals = assignment.find('=');
    if (equals == std::string_view::npos)
      return Refuse(EINVAL, "{}: write KEY=VALUE, as in max_sge=4", origin);
    auto key = FindKey(Trimmed(assignment.substr(0, equals)));
    if (!key) return Refuse(EINVAL, "{}: {}", origin, key.error().cause);
    settings.push_back({*key, ParseValue(**key, assignment.substr(equals + 1)), origin});
  }
  for (const std::string& list : without) {
    if (list.empty()) return Refuse(EINVAL, "--without needs a capability, as in --without srq");
    for (const std::string& name : Split(list)) {
      auto capability = FindCapability(name);
      if (!capability) return Refuse(EINVAL, "--without: {}", capability.error().cause);
      settings.push_back({*FindKey(name), false, "--without " + name});
    }
  }
  return Apply(profile, std::move(settings));
}

}  // namespace urxe::profile
