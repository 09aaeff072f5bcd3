#include "tools/cli/choices.h"

#include "emulator/check/kind.h"
#include "tools/lib/launch/fault_spec.h"
#include "tools/lib/profile/load.h"

namespace urxe::cli {
namespace {

using profile::Words;

Words ProfileNames() {
  const std::vector<std::string_view> names = profile::BuiltInNames();
  return {names.begin(), names.end()};
}

Words WithCapabilities(Words words, std::string_view prefix) {
  for (const CapabilityInfo& info : kCapabilities)
    words.push_back(fmt::format("{}{}", prefix, info.name));
  return words;
}

Words KindNames() {
  Words words;
  for (const check::KindInfo& info : check::kKinds) words.emplace_back(info.name);
  return words;
}

Words AssignmentWordsAfter(std::string_view before) {
  if (before.empty()) {
    Words keys;
    for (const profile::Key& key : profile::Keys()) keys.push_back(fmt::format("{}=", key.name));
    return keys;
  }
  const auto key = profile::FindKey(before.substr(0, before.find('=')));
  if (!key) return {};
  if ((*key)->type == profile::Type::kBoolean) return {"true", "false"};
  return {(*key)->choices.begin(), (*key)->choices.end()};
}

}  // namespace

Words Choices(std::string_view kind, std::string_view before) {
  if (kind == "PROFILE" || kind == "NAME|FILE") return before.empty() ? ProfileNames() : Words();
  if (kind == "NAME:PROFILE") return before.ends_with(':') ? ProfileNames() : Words();
  if (kind == "CAP[,CAP]") return WithCapabilities({}, "");
  if (kind == "KIND") return KindNames();
  if (kind == "KEY=VALUE") return AssignmentWordsAfter(before);
  if (kind == "SPEC") return launch::FaultWordsAfter(before.substr(before.rfind(',') + 1));
  if (kind == "RUN,...[=REASON]" && before.find('=') == before.npos)
    return WithCapabilities(ProfileNames(), "without-");
  return {};
}

}  // namespace urxe::cli
