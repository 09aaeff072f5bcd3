#include "tools/commands/audit/assessment.h"

#include <algorithm>

#include "tools/lib/profile/load.h"

namespace urxe::audit {
namespace {

using profile::Key;
using profile::Words;

template <typename T>
T ValueOf(const Key& key, const Profile& profile) {
  return std::get<T>(key.get(profile));
}

const Key& KeyNamed(std::string_view name) { return **profile::FindKey(name); }

bool Lists(const Words& words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

Needs Merge(std::span<const Profile> needed) {
  const auto any = [&](const auto& holds) { return std::ranges::any_of(needed, holds); };
  Needs used;
  for (const Key& key : profile::Keys()) {
    if (key.section == "capabilities" || key.section == "quirks") {
      if (any([&](const Profile& one) { return ValueOf<bool>(key, one); }))
        (key.capability ? used.capabilities : used.quirks).push_back(key.name);
    } else if (key.section == "odp") {
      Words operations;
      for (const std::string_view operation : key.choices) {
        if (any([&](const Profile& one) { return Lists(ValueOf<Words>(key, one), operation); }))
          operations.emplace_back(operation);
      }
      if (!operations.empty()) used.paging.push_back({key.name, operations});
    } else if (key.section == "limits" || key.name == "gid_tbl_len") {
      uint64_t peak = 0;
      for (const Profile& one : needed) peak = std::max(peak, ValueOf<uint64_t>(key, one));
      // An MTU that was never set is not 0 in bytes.
      if (peak > ValueOf<uint64_t>(key, Profile{})) used.limits.push_back({key.name, peak});
    }
  }
  if (any([](const Profile& one) { return one.Has(Capability::kFlushPersistent); }))
    used.quirks.push_back(kPersistentMemoryQuirk);
  return used;
}

// What follows from a missing capability is not said again.
Needs Unmet(const Needs& used, const Profile& device) {
  Needs unmet;
  for (const std::string_view name : used.capabilities) {
    if (!ValueOf<bool>(KeyNamed(name), device)) unmet.capabilities.push_back(name);
  }
  for (PagedOperations missing : used.paging) {
    const Key& key = KeyNamed(missing.key);
    std::erase_if(missing.operations,
                  [&](const std::string& one) { return Lists(ValueOf<Words>(key, device), one); });
    if (key.matters(device) && !missing.operations.empty()) unmet.paging.push_back(missing);
  }
  for (const auto& [name, peak] : used.limits) {
    const Key& key = KeyNamed(name);
    const auto limit = ValueOf<uint64_t>(key, device);
    const bool unlimited = name == "max_res_rd_atom" && limit == 0;
    if (key.matters(device) && !unlimited && limit < peak) unmet.limits.push_back({name, limit});
  }
  for (const std::string_view name : used.quirks) {
    const Key& key = KeyNamed(name);
    if (key.matters(device) && ValueOf<bool>(key, device)) unmet.quirks.push_back(name);
  }
  return unmet;
}

}  // namespace

Result<Assessment> Assess(std::span<const Profile> needed) {
  Assessment assessment{.used = Merge(needed)};
  for (const std::string_view name : profile::BuiltInNames()) {
    auto loaded = profile::Load(std::string(name));
    if (!loaded) return Pass(loaded);
    assessment.profiles.push_back({name, Unmet(assessment.used, loaded->profile)});
  }
  return assessment;
}

}  // namespace urxe::audit
