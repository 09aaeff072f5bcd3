#include "tools/lib/profile/load.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <utility>

#include "tools/lib/profile/document.h"
#include "tools/lib/text/nearest.h"
#include "tools/lib/text/small_file.h"

namespace urxe::profile {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLongestChain = 32;

struct BuiltIn {
  std::string_view name;
  std::string_view text;
};

constexpr auto kBuiltIns = std::to_array<BuiltIn>({
#include "tools/lib/profile/built_ins.inc"
});

struct Source {
  std::string origin;
  std::string text;
  fs::path file;  // Without links. Empty for a built-in or a pipe.
};

Result<std::string> ReadFile(const fs::path& path) {
  return text::ReadSmallFile(path, "read the profile " + Quoted(path.string()));
}

Result<Source> Find(const std::string& name, const fs::path& folder) {
  const auto* built_in = std::ranges::find(kBuiltIns, name, &BuiltIn::name);
  if (built_in != kBuiltIns.end()) return Source{name, std::string(built_in->text)};

  const fs::path path = folder / name;
  std::error_code ignored;
  if (name.find('/') == std::string::npos && !name.ends_with(".toml") &&
      !fs::is_regular_file(path, ignored)) {
    return text::Unknown("profile", name, BuiltInNames());
  }
  auto text = ReadFile(path);
  if (!text) return Pass(text);
  return Source{path, std::move(*text), fs::canonical(path, ignored)};
}

void Append(Words& to, const Words& more) { to.insert(to.end(), more.begin(), more.end()); }

Result<Described> Extend(Described base, const Document& document) {
  if (!document.inherit_capabilities) base.profile.Remove(Capabilities::All());
  auto profile = Apply(base.profile, document.settings);
  if (!profile) return Pass(profile);
  base.profile = *profile;
  base.description = document.description;
  for (const Setting& setting : document.settings) std::erase(base.guesses, setting.key->name);
  Append(base.sources, document.sources);
  Append(base.guesses, document.guesses);
  Append(base.not_modelled, document.not_modelled);
  return base;
}

Result<Described> Resolve(Source source) {
  std::vector<Document> chain;
  std::vector<fs::path> files;
  std::string trail = source.origin;
  while (true) {
    auto parsed = Document::Parse(source.text, source.origin);
    if (!parsed) return Pass(parsed);
    const Document& document = chain.emplace_back(std::move(*parsed));
    if (!document.extends) break;

    const std::string& where = document.extends_origin;
    if (chain.size() == kLongestChain)
      return Refuse(ELOOP, "{}: more than {} profiles extend each other", where, kLongestChain);
    if (!source.file.empty()) files.push_back(source.file);
    auto base = Find(*document.extends, source.file.parent_path());
    if (!base) return Refuse(base.error().error, "{}: {}", where, base.error().cause);
    trail += " extends " + *document.extends;
    if (std::ranges::find(files, base->file) != files.end())
      return Refuse(ELOOP, "{}: a cycle of profiles: {}", where, trail);
    source = std::move(*base);
  }

  Result<Described> described = Described{FullProfile()};
  for (; described && !chain.empty(); chain.pop_back())
    described = Extend(std::move(*described), chain.back());
  return described;
}

}  // namespace

std::vector<std::string_view> BuiltInNames() {
  std::vector<std::string_view> names(kBuiltIns.size());
  std::ranges::transform(kBuiltIns, names.begin(), &BuiltIn::name);
  return names;
}

Result<Described> Load(const std::string& name_or_path) {
  return Find(name_or_path, {}).and_then(Resolve);
}

Result<Described> Parse(std::string_view text, const std::string& origin) {
  return Resolve({origin, std::string(text)});
}

}  // namespace urxe::profile
