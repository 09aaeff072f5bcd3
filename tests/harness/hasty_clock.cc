// Preloaded into perftest, which spins on gettimeofday for 0.2 s before each line of results in
// order to learn the CPU's frequency. Only the figures that it prints suffer.
#include <sys/time.h>

#include <cstdint>
#include <ctime>

extern "C" [[gnu::visibility("default")]] int gettimeofday(timeval* time, void* /*zone*/) noexcept {
  constexpr int64_t kHaste = 50;
  constexpr int64_t kMillion = 1'000'000;
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const int64_t microseconds = now.tv_sec * kMillion * kHaste + now.tv_nsec * kHaste / 1000;
  *time = {.tv_sec = microseconds / kMillion, .tv_usec = microseconds % kMillion};
  return 0;
}
