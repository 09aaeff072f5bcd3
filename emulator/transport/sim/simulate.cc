// Runs more seeds than the test does, or repeats one that failed.
#include <charconv>
#include <cstdint>
#include <string_view>

#include <fmt/core.h>

#include "emulator/transport/sim/scenario.h"

namespace {

bool ParseNumber(std::string_view text, uint64_t& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

}  // namespace

int main(int argc, char** argv) {
  uint64_t first = 0;
  uint64_t count = 0;
  if (argc != 3 || !ParseNumber(argv[1], first) || !ParseNumber(argv[2], count)) {
    fmt::print(stderr, "usage: simulate FIRST_SEED COUNT\n");
    return 2;
  }
  const auto traffic = urxe::transport::sim::Simulate(first, count);
  if (!traffic) {
    fmt::print(stderr, "{}\n", traffic.error());
    return 1;
  }
  fmt::print("{} seeds passed, with {} packets where {} would do\n", count, traffic->sent,
             traffic->needed);
  return 0;
}
