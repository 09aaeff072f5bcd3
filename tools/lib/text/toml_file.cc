#include "tools/lib/text/toml_file.h"

#include <cerrno>
#include <utility>

namespace urxe::text {
namespace {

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

}  // namespace

Result<toml::table> ParseVersioned(std::string_view text, const std::string& origin,
                                   std::string_view kind, int64_t newest) {
  if (auto fit = CheckText(text, origin); !fit) return Pass(fit);
  toml::parse_result parsed = toml::parse(text);
  if (!parsed) {
    // It may quote the end of a line.
    std::string cause(parsed.error().description());
    std::erase_if(cause, [](unsigned char c) { return c < ' '; });
    return Refuse(EINVAL, "{}:{}: not TOML: {}", origin, parsed.error().source().begin.line, cause);
  }
  const toml::node* node = parsed.table().get("version");
  if (node == nullptr) {
    return Refuse(EINVAL, "{}:1: no format version; begin the {} with version = {}", origin, kind,
                  newest);
  }
  const int64_t version = node->value_exact<int64_t>().value_or(0);
  if (version < 1) {
    return Refuse(EINVAL, "{}: version takes an integer, as in version = {}", Where(origin, *node),
                  newest);
  }
  if (version > newest) {
    return Refuse(EINVAL, "{}: format version {} is newer than this urxe's {}; update urxe",
                  Where(origin, *node), version, newest);
  }
  return std::move(parsed).table();
}

std::string Where(const std::string& origin, const toml::node& node) {
  return fmt::format("{}:{}", origin, node.source().begin.line);
}

}  // namespace urxe::text
