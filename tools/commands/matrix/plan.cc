#include "tools/commands/matrix/plan.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <filesystem>
#include <set>
#include <sstream>

#include "tools/lib/launch/devices.h"
#include "tools/lib/profile/load.h"
#include "tools/lib/profile/settings.h"
#include "tools/lib/text/nearest.h"

namespace urxe::matrix {
namespace {

std::string NameWithout(const CapabilityInfo& info) { return fmt::format("without-{}", info.name); }

std::vector<std::string> BuiltIns() {
  const std::vector<std::string_view> names = profile::BuiltInNames();
  return {names.begin(), names.end()};
}

Result<Profile> LoadAdjusted(const std::string& name, const launch::RunOptions& run) {
  auto loaded = profile::Load(name);
  if (!loaded) return Pass(loaded);
  auto adjusted = profile::Adjust(loaded->profile, run.assignments, run.without);
  if (!adjusted) return Refuse(EINVAL, "with profile {:?}: {}", name, adjusted.error().cause);
  return adjusted;
}

Result<std::vector<Trial>> ForEachProfile(const Options& options) {
  std::vector<Trial> trials;
  for (const std::string& name : options.profiles.empty() ? BuiltIns() : options.profiles) {
    if (std::ranges::find(trials, name, &Trial::name) != trials.end()) continue;
    auto profile = LoadAdjusted(name, options.run);
    if (!profile) return Pass(profile);
    if (options.profiles.empty() && !launch::CanDrive(options.run.provider, *profile)) continue;
    trials.push_back({.name = name, .profile = *profile});
  }
  return trials;
}

Result<std::vector<Trial>> WithoutEachCapability(const Options& options) {
  if (options.profiles.size() > 1)
    return Refuse(EINVAL, "--without-each starts from one profile; give --profile once");
  auto base = LoadAdjusted(
      options.profiles.empty() ? launch::DefaultProfile(options.run.provider) : options.profiles[0],
      options.run);
  if (!base) return Pass(base);
  std::vector<Trial> trials;
  for (const CapabilityInfo& info : kCapabilities) {
    if (!base->Has(info.capability)) continue;
    trials.push_back({.name = NameWithout(info), .profile = *base});
    trials.back().profile.Remove(info.capability);
  }
  if (trials.empty())
    return Refuse(EINVAL, "the profile has no capability to take away; choose another");
  return trials;
}

// One list may serve several matrices, so it may name a run that this one leaves out.
Result<> Expect(const std::string& name, const std::string& reason, std::vector<Trial>& trials) {
  if (const auto trial = std::ranges::find(trials, name, &Trial::name); trial != trials.end()) {
    trial->expected_failure = reason;
    return {};
  }
  std::vector<std::string> known = BuiltIns();
  for (const CapabilityInfo& info : kCapabilities) known.push_back(NameWithout(info));
  if (std::ranges::find(known, name) != known.end()) return {};
  for (const Trial& trial : trials) known.push_back(trial.name);
  return text::Unknown("run", name, std::vector<std::string_view>(known.begin(), known.end()));
}

Result<> Declare(const std::string& declaration, std::vector<Trial>& trials) {
  // A file's name may hold the separators.
  for (const Trial& trial : trials) {
    if (declaration == trial.name) return Expect(trial.name, "", trials);
    if (declaration.starts_with(trial.name + '='))
      return Expect(trial.name, declaration.substr(trial.name.size() + 1), trials);
  }
  const size_t equals = declaration.find('=');
  const std::string reason = equals == std::string::npos ? "" : declaration.substr(equals + 1);
  std::istringstream names(declaration.substr(0, equals));
  for (std::string name; std::getline(names, name, ',');) {
    if (auto expected = Expect(name, reason, trials); !expected) return expected;
  }
  return {};
}

// With characters that every CI service takes in the name of an artifact.
void NameLogs(const std::filesystem::path& directory, std::vector<Trial>& trials) {
  constexpr size_t kLongestStem = 100;
  std::set<std::string> taken;
  for (Trial& trial : trials) {
    std::string stem = std::filesystem::path(trial.name).filename();
    stem = stem.substr(0, std::min(stem.rfind(".toml"), kLongestStem));
    std::ranges::replace_if(
        stem, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
    std::string file = stem + ".log";
    for (int n = 2; !taken.insert(file).second; ++n) file = fmt::format("{}-{}.log", stem, n);
    trial.log = directory / file;
  }
}

}  // namespace

Result<std::vector<Trial>> Plan(const Options& options) {
  auto trials = options.without_each ? WithoutEachCapability(options) : ForEachProfile(options);
  if (!trials) return trials;
  for (const std::string& declaration : options.expected_failures) {
    if (auto declared = Declare(declaration, *trials); !declared) return Pass(declared);
  }
  for (Trial& trial : *trials) trial.provider = options.run.provider;
  NameLogs(options.logs.empty() ? "." : options.logs, *trials);
  return trials;
}

}  // namespace urxe::matrix
