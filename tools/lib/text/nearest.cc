#include "tools/lib/text/nearest.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <string>
#include <vector>

namespace urxe::text {
namespace {

constexpr size_t kLongestName = 64;

// Case and punctuation are the commonest slips, and count for nothing.
std::string Folded(std::string_view name) {
  std::string folded;
  for (const unsigned char c : name.substr(0, kLongestName)) {
    if (std::isalnum(c) != 0) folded += static_cast<char>(std::tolower(c));
  }
  return folded;
}

// The cost of the edits from one to the other. Leaving letters out is the cheapest, so that "cx5"
// finds connectx-5, and then swapping two.
size_t Distance(std::string_view typed, std::string_view name) {
  constexpr size_t kOmitted = 1;
  constexpr size_t kSwapped = 2;
  constexpr size_t kWrong = 4;
  std::vector cost(typed.size() + 1, std::vector<size_t>(name.size() + 1));
  for (size_t i = 0; i <= typed.size(); ++i) {
    for (size_t j = 0; j <= name.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i * kWrong + j * kOmitted;
        continue;
      }
      cost[i][j] = std::min({cost[i - 1][j] + kWrong, cost[i][j - 1] + kOmitted,
                             cost[i - 1][j - 1] + (typed[i - 1] == name[j - 1] ? 0 : kWrong)});
      if (i > 1 && j > 1 && typed[i - 1] == name[j - 2] && typed[i - 2] == name[j - 1])
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + kSwapped);
    }
  }
  return cost.back().back();
}

}  // namespace

std::string_view Nearest(std::string_view wrong, std::span<const std::string_view> names) {
  const std::string typed = Folded(wrong);
  return std::ranges::min(names, {},
                          [&](std::string_view name) { return Distance(typed, Folded(name)); });
}

tl::unexpected<Refusal> Unknown(std::string_view kind, std::string_view wrong,
                                std::span<const std::string_view> names) {
  return Refuse(EINVAL, "there is no {} {:?}; the nearest is {}", kind,
                wrong.substr(0, kLongestName), Nearest(wrong, names));
}

}  // namespace urxe::text
