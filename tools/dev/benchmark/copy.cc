// Prints the GB/s at which memcpy moves 1 GiB, as a yardstick for a message of that size.
#include <cstring>
#include <stdexcept>
#include <vector>

#include "tools/dev/benchmark/program.h"

namespace urxe::benchmark {
namespace {

void MeasureCopying(std::span<char*> /*arguments*/) {
  const std::vector<char> from(size_t{1} << 30, 1);
  std::vector<char> to(from.size(), 2);
  const Clock::time_point start = Clock::now();
  std::memcpy(to.data(), from.data(), from.size());
  const Seconds taken = Clock::now() - start;
  if (to != from) throw std::runtime_error("the copy differs");
  fmt::print("{}\n", static_cast<double>(from.size()) / taken.count() / 1e9);
}

}  // namespace
}  // namespace urxe::benchmark

int main(int argc, char** argv) {
  return urxe::benchmark::RunProgram(urxe::benchmark::MeasureCopying, argc, argv);
}
