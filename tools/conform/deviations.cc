#include "tools/conform/deviations.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "tools/lib/text/small_file.h"
#include "tools/lib/text/toml_file.h"

namespace urxe::conform {
namespace {

constexpr int kFormatVersion = 1;

class Reader {
 public:
  Reader(std::string path, std::span<const Case> cases) : path_(std::move(path)), cases_(cases) {}

  Result<> ReadInto(std::vector<Deviation>& deviations) const {
    auto text = text::ReadSmallFile(path_, fmt::format("read the deviations {:?}", path_));
    if (!text) return Pass(text);
    auto root = text::ParseVersioned(*text, path_, "file", kFormatVersion);
    if (!root) return Pass(root);
    for (const auto& [key, node] : *root) {
      if (key == "version") continue;
      if (key != "deviation" || !node.is_array_of_tables())
        return At(node, fmt::format("{:?} is out of place; begin each entry with [[deviation]]",
                                    key.str()));
      for (const toml::node& entry : *node.as_array()) {
        auto deviation = ReadEntry(*entry.as_table());
        if (!deviation) return Pass(deviation);
        deviations.push_back(std::move(*deviation));
      }
    }
    return {};
  }

 private:
  tl::unexpected<Refusal> At(const toml::node& node, std::string_view cause) const {
    return Refuse(EINVAL, "{}: {}", text::Where(path_, node), cause);
  }

  Result<Deviation> ReadEntry(const toml::table& entry) const {
    Deviation deviation{text::Where(path_, entry)};
    for (const auto& [key, node] : entry) {
      if (key == "cases") {
        if (auto read = ReadGlobs(node, deviation.globs); !read) return Pass(read);
      } else if (key == "reason") {
        if (!node.is_string()) return At(node, "reason takes a string");
        deviation.reason = node.as_string()->get();
      } else if (key == "intermittent") {
        if (!node.is_boolean()) return At(node, "intermittent takes true or false");
        deviation.intermittent = node.as_boolean()->get();
      } else {
        return At(node, fmt::format(
                            "there is no key {:?}; a deviation has cases, reason and intermittent",
                            key.str()));
      }
    }
    if (deviation.globs.empty()) return At(entry, R"(no cases; add cases = ["NAME"])");
    if (deviation.reason.find_first_not_of(" \t\r\n") == std::string::npos)
      return At(entry, R"(no reason; add reason = "WHY")");
    return deviation;
  }

  Result<> ReadGlobs(const toml::node& node, std::vector<std::string>& globs) const {
    constexpr std::string_view kNoList = R"(cases takes a list of strings, as in ["NAME"])";
    if (!node.is_array()) return At(node, kNoList);
    for (const toml::node& item : *node.as_array()) {
      if (!item.is_string()) return At(item, kNoList);
      const std::string& glob = globs.emplace_back(item.as_string()->get());
      if (std::ranges::none_of(cases_, [&](const Case& one) { return one.Matches(glob); }))
        return At(
            item,
            fmt::format("no case matches {:?}; `urxe conform --list` prints their names", glob));
    }
    return {};
  }

  std::string path_;
  std::span<const Case> cases_;
};

}  // namespace

Result<std::vector<Deviation>> LoadDeviations(std::span<const std::string> paths,
                                              std::span<const Case> cases) {
  std::vector<Deviation> deviations;
  for (const std::string& path : paths) {
    if (auto read = Reader(path, cases).ReadInto(deviations); !read) return Pass(read);
  }
  return deviations;
}

const Deviation* DeviationOf(const Case& which, std::span<const Deviation> deviations) {
  for (const Deviation& deviation : deviations) {
    for (const std::string& glob : deviation.globs) {
      if (which.Matches(glob)) return &deviation;
    }
  }
  return nullptr;
}

}  // namespace urxe::conform
