#include "tools/lib/text/words.h"

#include <algorithm>
#include <charconv>

namespace urxe::text {
namespace {

using namespace std::string_view_literals;

// The length of the colour code that `rest` starts with, or 0.
size_t ColourCode(std::string_view rest) {
  if (!rest.starts_with("\033[")) return 0;
  return std::min(rest.find_first_not_of("0123456789;", 2), rest.size() - 1) + 1;
}

// The length of the gap between words that `rest` starts with, or 0. A listing is ASCII, so all
// else is a gap: a byte order mark, a no-break space, the border of a table.
size_t Gap(std::string_view rest) {
  for (const std::string_view escape : {"&nbsp;"sv, "&gt;"sv, "\\n"sv, "\\r"sv, "\\t"sv})
    if (rest.starts_with(escape)) return escape.size();
  const auto first = static_cast<unsigned char>(rest.front());
  return first <= ' ' || first > '~' || "\"'`<>|*"sv.find(rest.front()) != rest.npos ? 1 : 0;
}

}  // namespace

std::vector<Word> SplitWords(std::string_view text) {
  std::string narrow(text);
  std::erase(narrow, '\0');  // All that sets ASCII in UTF-16 apart.

  std::vector<Word> words;
  int line = 1;
  bool within = false;
  for (std::string_view rest = narrow; !rest.empty();) {
    size_t length = 1;
    if (const size_t code = ColourCode(rest)) {
      length = code;
    } else if (const size_t gap = Gap(rest)) {
      length = gap;
      within = false;
      if (rest.front() == '\n' || (rest.front() == '\r' && !rest.starts_with("\r\n"))) ++line;
    } else if (rest.front() != '\\') {  // Markdown writes "max\_qp".
      if (!within) words.push_back({.line = line});
      within = true;
      words.back().text += rest.front();
    }
    rest.remove_prefix(length);
  }
  if (within) words.back().cut = true;
  return words;
}

std::optional<uint64_t> ParseNumber(std::string_view word) {
  const bool hexadecimal = word.starts_with("0x") || word.starts_with("0X");
  if (hexadecimal) word.remove_prefix(2);
  uint64_t number = 0;
  const auto [end, error] =
      std::from_chars(word.data(), word.data() + word.size(), number, hexadecimal ? 16 : 10);
  if (error != std::errc() || end != word.data() + word.size()) return std::nullopt;
  return number;
}

}  // namespace urxe::text
