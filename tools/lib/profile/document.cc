#include "tools/lib/profile/document.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "tools/lib/profile/load.h"
#include "tools/lib/text/nearest.h"
#include "tools/lib/text/toml_file.h"

namespace urxe::profile {
namespace {

constexpr auto kHeadKeys =
    std::to_array<std::string_view>({"version", "extends", "inherit_capabilities", "description",
                                     "sources", "guesses", "not_modelled"});

// Empty for what no key takes.
std::optional<Value> ValueOf(const toml::node& node) {
  if (const auto* number = node.as_integer()) return static_cast<uint64_t>(number->get());
  if (const auto* flag = node.as_boolean()) return flag->get();
  if (const auto* text = node.as_string()) return text->get();
  const toml::array* list = node.as_array();
  if (list == nullptr) return std::nullopt;
  Words words;
  for (const toml::node& item : *list) {
    if (!item.is_string()) return std::nullopt;
    words.push_back(item.as_string()->get());
  }
  return words;
}

template <typename T>
Result<> Take(std::string_view name, const toml::node& node, std::string_view expected, T& into) {
  std::optional<Value> value = ValueOf(node);
  if (!value || !std::holds_alternative<T>(*value))
    return Refuse(EINVAL, "{} takes {}", name, expected);
  into = std::get<T>(std::move(*value));
  return {};
}

class Reader {
 public:
  explicit Reader(std::string origin) : origin_(std::move(origin)) {}

  Result<Document> Read(const toml::table& root) {
    for (const auto& [name, node] : root) {
      if (auto read = ReadEntry(name.str(), node); !read) return Pass(read);
    }
    return std::move(document_);
  }

 private:
  std::string Where(const toml::node& node) const { return text::Where(origin_, node); }

  Result<> At(const toml::node& node, const Result<>& result) const {
    if (result) return {};
    return Refuse(EINVAL, "{}: {}", Where(node), result.error().cause);
  }

  Result<> ReadEntry(std::string_view name, const toml::node& node) {
    if (std::ranges::find(Keys(), name, &Key::section) == Keys().end())
      return At(node, ReadHead(name, node));
    if (!node.is_table()) return At(node, Refuse(EINVAL, "{0} is a section; write [{0}]", name));
    for (const auto& [key, value] : *node.as_table()) {
      if (auto read = ReadSetting(name, key.str(), value); !read) return At(value, read);
    }
    return {};
  }

  Result<> ReadHead(std::string_view name, const toml::node& node) {
    constexpr std::string_view kStrings = "a list of strings";
    if (name == "version") return {};
    if (name == "extends") {
      document_.extends_origin = Where(node);
      return Take(name, node, "a name or a path, in quotes", document_.extends.emplace());
    }
    if (name == "inherit_capabilities")
      return Take(name, node, "true or false", document_.inherit_capabilities);
    if (name == "description") return Take(name, node, "a string", document_.description);
    if (name == "sources") return Take(name, node, kStrings, document_.sources);
    if (name == "not_modelled") return Take(name, node, kStrings, document_.not_modelled);
    if (name == "guesses")
      return Take(name, node, kStrings, document_.guesses).and_then([&] { return CheckGuesses(); });

    if (const auto key = FindKey(name))
      return Refuse(EINVAL, "{} belongs in [{}]", (*key)->name, (*key)->section);
    std::vector<std::string_view> names;
    if (!node.is_table()) names.assign(kHeadKeys.begin(), kHeadKeys.end());
    for (const Key& key : Keys()) names.push_back(node.is_table() ? key.section : key.name);
    return text::Unknown(node.is_table() ? "section" : "key", name, names);
  }

  Result<> CheckGuesses() {
    for (std::string& name : document_.guesses) {
      auto key = FindKey(name);
      if (!key) return Pass(key);
      name = (*key)->name;
    }
    return {};
  }

  Result<> ReadSetting(std::string_view section, std::string_view name, const toml::node& node) {
    if (std::ranges::find(kHeadKeys, name) != kHeadKeys.end())
      return Refuse(EINVAL, "{} belongs above the first section", name);
    auto key = FindKey(fmt::format("{}.{}", section, name));
    if (!key) return Pass(key);
    std::optional<Value> value = ValueOf(node);
    if (!value) return Refuse(EINVAL, "{} takes {}", name, (*key)->Expected());
    document_.settings.push_back({*key, std::move(*value), Where(node)});
    return {};
  }

  std::string origin_;
  Document document_;
};

}  // namespace

Result<Document> Document::Parse(std::string_view text, const std::string& origin) {
  auto root = text::ParseVersioned(text, origin, "profile", kFormatVersion);
  if (!root) return Pass(root);
  return Reader(origin).Read(*root);
}

}  // namespace urxe::profile
