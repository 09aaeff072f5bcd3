// Splits pasted text into words, whatever a terminal, a browser or a mail program did to it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace urxe::text {

struct Word {
  std::string text;  // Printable ASCII, without quotes or backslashes.
  int line;
  bool cut;  // The input ends with it.
};

std::vector<Word> SplitWords(std::string_view text);

// Decimal, or hexadecimal after "0x".
std::optional<uint64_t> ParseNumber(std::string_view word);

}  // namespace urxe::text
