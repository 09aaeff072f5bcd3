// Prints the microseconds in which one process wakes another by an eventfd: half the median round
// trip.

#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include <fmt/core.h>

#include "tools/dev/benchmark/program.h"

namespace urxe::benchmark::wake_up {
namespace {

constexpr size_t kRounds = 5000;

void Main(std::span<char*> /*args*/) {
  const int ping = eventfd(0, 0);
  const int pong = eventfd(0, 0);
  const pid_t child = fork();
  Check(ping >= 0 && pong >= 0 && child >= 0, "starting the peer");
  eventfd_t value = 0;
  if (child == 0) {
    for (size_t i = 0; i < kRounds && eventfd_read(ping, &value) == 0; ++i) eventfd_write(pong, 1);
    _exit(0);
  }
  std::vector<Seconds> trips(kRounds);
  for (Seconds& trip : trips) {
    const Clock::time_point start = Clock::now();
    Check(eventfd_write(ping, 1) == 0 && eventfd_read(pong, &value) == 0, "eventfd");
    trip = Clock::now() - start;
  }
  waitpid(child, nullptr, 0);
  std::ranges::sort(trips);
  fmt::print("{:.3f}\n", trips[kRounds / 2].count() * 1e6 / 2);
}

}  // namespace
}  // namespace urxe::benchmark::wake_up

int main(int argc, char** argv) {
  return urxe::benchmark::RunProgram(urxe::benchmark::wake_up::Main, argc, argv);
}
