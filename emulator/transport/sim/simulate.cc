// Runs more seeds than the test does, or traces one.
#include <sys/time.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

#include <fmt/core.h>

#include "emulator/transport/sim/scenario.h"

namespace {

using urxe::transport::sim::Tally;

constexpr uint64_t kSeedsBetweenReports = 10'000;
constexpr itimerval kLongestSeed{.it_value = {.tv_sec = 5}};  // In processor time.

std::string last_words;

void SayLastWords(int /*signal*/) {
  std::ignore = write(STDERR_FILENO, last_words.data(), last_words.size());
  _exit(1);
}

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
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  for (const int signal : {SIGSEGV, SIGABRT, SIGPROF}) std::signal(signal, SayLastWords);

  Tally tally;
  for (uint64_t done = 0; done < count; ++done) {
    if (done % kSeedsBetweenReports == 0 && done != 0)
      fmt::print(stderr, "{} of {} seeds passed\n", done, count);
    last_words = urxe::transport::sim::Complaint(first + done, "the transport crashed or hung");
    setitimer(ITIMER_PROF, &kLongestSeed, nullptr);
    if (const auto passed =
            urxe::transport::sim::Simulate(first + done, tally, /*tracing=*/count == 1);
        !passed) {
      fmt::print(stderr, "{}", passed.error());
      return 1;
    }
  }
  for (const auto& [what, times] : tally) fmt::print("{:>12}  {}\n", times, what);
  fmt::print("{} seeds passed\n", count);
  return 0;
}
