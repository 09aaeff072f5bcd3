#include "tools/profile/document.h"

#include <toml++/toml.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "tools/profile/load.h"
#include "tools/profile/nearest.h"

namespace urxe::profile {
namespace {

constexpr auto kHeadKeys =
    std::to_array<std::string_view>({"version", "extends", "inherit_capabilities", "description",
                                     "sources", "guesses", "not_modelled"});

// toml++ limits the nesting of values, but recurses without limit over the parts of a dotted key.
Result<> CheckText(std::string_view text, const std::string& origin) {
  constexpr size_t kMostDots = 256;
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    return Refuse(EINVAL, "{}:1: this is UTF-16; save it as UTF-8", origin);
  size_t line = 1;
  size_t dots = 0;
  for (const char c : text) {
    if (c == '\n') {
      ++line;
      dots = 0;
    } else if (c == '.' && ++dots > kMostDots) {
      return Refuse(EINVAL, "{}:{}: a line has at most {} dots", origin, line, kMostDots);
    }
  }
  return {};
}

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
    if (auto known = CheckVersion(root); !known) return Pass(known);
    for (const auto& [name, node] : root) {
      if (auto read = ReadEntry(name.str(), node); !read) return Pass(read);
    }
    return std::move(document_);
  }

 private:
  std::string Where(const toml::node& node) const {
    return fmt::format("{}:{}", origin_, node.source().begin.line);
  }

  Result<> At(const toml::node& node, const Result<>& result) const {
    if (result) return {};
    return Refuse(EINVAL, "{}: {}", Where(node), result.error().cause);
  }

  // First of all: a newer file's keys are not this release's to judge.
  Result<> CheckVersion(const toml::table& root) const {
    const toml::node* node = root.get("version");
    if (node == nullptr) {
      return Refuse(EINVAL, "{}:1: no format version; begin the profile with version = {}", origin_,
                    kFormatVersion);
    }
    const int64_t version = node->value_exact<int64_t>().value_or(0);
    if (version < 1)
      return At(*node,
                Refuse(EINVAL, "version takes an integer, as in version = {}", kFormatVersion));
    if (version <= kFormatVersion) return {};
    return At(*node, Refuse(EINVAL, "format version {} is newer than this urxe's {}; update urxe",
                            version, kFormatVersion));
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
    return Unknown(node.is_table() ? "section" : "key", name, names);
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
  if (auto fit = CheckText(text, origin); !fit) return Pass(fit);
  const toml::parse_result parsed = toml::parse(text);
  if (!parsed) {
    // It may quote the end of a line.
    std::string cause(parsed.error().description());
    std::erase_if(cause, [](unsigned char c) { return c < ' '; });
    return Refuse(EINVAL, "{}:{}: not TOML: {}", origin, parsed.error().source().begin.line, cause);
  }
  return Reader(origin).Read(parsed.table());
}

}  // namespace urxe::profile
