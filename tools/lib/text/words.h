// Splits pasted text into words, whatever a terminal, a browser or a mail program did to it.
#ifndef URXE_TOOLS_LIB_TEXT_WORDS_H_
#define URXE_TOOLS_LIB_TEXT_WORDS_H_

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

#endif  // URXE_TOOLS_LIB_TEXT_WORDS_H_
