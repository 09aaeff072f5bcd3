#include "tools/lib/check/suppressions.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include "tools/lib/text/toml_file.h"

namespace urxe::check {
namespace {

constexpr int kFormatVersion = 1;

bool Names(const std::string& glob, const SourceFrame& frame) {
  const auto name = [](const std::string& path) {
    return std::filesystem::path(path).filename().string();
  };
  // A function of C++ may be given without its parameters.
  const std::array texts = {
      frame.function,    frame.function.substr(0, frame.function.rfind('(')), frame.file,
      name(frame.file),  fmt::format("{}:{}", name(frame.file), frame.line),  frame.module,
      name(frame.module)};
  return std::ranges::any_of(texts, [&](const std::string& text) {
    return !text.empty() && (text == glob || fnmatch(glob.c_str(), text.c_str(), 0) == 0);
  });
}

Result<Suppression> ReadEntry(const toml::table& entry, const std::string& origin) {
  const auto at = [&](const toml::node& node, std::string_view cause) {
    return Refuse(EINVAL, "{}: {}", text::Where(origin, node), cause);
  };
  for (const auto& [key, node] : entry) {
    if (key != "kind" && key != "frame" && key != "reason")
      return at(node, fmt::format("there is no key {:?}; a suppression has kind, frame and reason",
                                  key.str()));
    if (!node.is_string()) return at(node, fmt::format("{} takes a string", key.str()));
  }
  if (!entry.contains("kind")) return at(entry, R"(no kind; add kind = "KIND")");
  const std::string frame = entry["frame"].value_or("");
  if (frame.empty()) return at(entry, R"(no frame; add frame = "FUNCTION", or "*" for any)");
  const Result<Kind> kind = KindNamed(entry["kind"].value_or(""));
  if (!kind) return at(*entry.get("kind"), kind.error().cause);
  return Suppression{text::Where(origin, entry), *kind, frame == "*" ? "" : frame};
}

}  // namespace

bool Suppression::Matches(const Mistake& mistake) const {
  const auto has_frame = [&](const SourcePlace& place) {
    return std::ranges::any_of(place.frames,
                               [&](const SourceFrame& each) { return Names(frame, each); });
  };
  return mistake.kind == kind && (frame.empty() || std::ranges::any_of(mistake.places, has_frame));
}

Result<Kind> KindNamed(std::string_view name) {
  std::vector<std::string_view> names;
  for (const KindInfo& info : kKinds) {
    if (info.name == name) return info.kind;
    names.push_back(info.name);
  }
  return Refuse(EINVAL, "there is no kind {:?}; the kinds are {}", name, fmt::join(names, ", "));
}

Result<std::vector<Suppression>> ParseSuppressions(std::string_view text,
                                                   const std::string& origin) {
  auto root = text::ParseVersioned(text, origin, "file", kFormatVersion);
  if (!root) return Pass(root);
  std::vector<Suppression> suppressions;
  for (const auto& [key, node] : *root) {
    if (key == "version") continue;
    if (key != "suppress" || !node.is_array_of_tables()) {
      return Refuse(EINVAL, "{}: {:?} is out of place; begin each entry with [[suppress]]",
                    text::Where(origin, node), key.str());
    }
    for (const toml::node& entry : *node.as_array()) {
      auto suppression = ReadEntry(*entry.as_table(), origin);
      if (!suppression) return Pass(suppression);
      suppressions.push_back(std::move(*suppression));
    }
  }
  return suppressions;
}

}  // namespace urxe::check
