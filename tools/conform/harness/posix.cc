#include "tools/conform/harness/posix.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <system_error>

#include "tools/conform/harness/subject.h"

namespace urxe::test {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kBusyWait(5);
constexpr std::chrono::milliseconds kLongWait(500);
constexpr useconds_t kNap = 200;
constexpr useconds_t kLongNap = 10'000;

bool PollIn(int fd, std::chrono::milliseconds timeout) {
  pollfd entry = {.fd = fd, .events = POLLIN};
  return TEMP_FAILURE_RETRY(poll(&entry, 1, static_cast<int>(timeout.count()))) == 1 &&
         (entry.revents & POLLIN) != 0;
}

}  // namespace

void CheckError(int error, const char* what) {
  if (error != 0) throw std::system_error(error, std::generic_category(), what);
}

void Check(bool succeeded, const char* what) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), what);
}

Fd::Fd(int fd) : fd_(fd) { Check(fd >= 0, "opening a descriptor"); }

Fd::~Fd() {
  if (fd_ >= 0) close(fd_);
}

std::string ReadFile(const std::string& path) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  Check(fd >= 0, path.c_str());
  const Fd file(fd);
  std::string text;
  std::array<char, 4096> chunk;
  while (const ssize_t size = read(fd, chunk.data(), chunk.size())) {
    Check(size > 0, path.c_str());
    text.append(chunk.data(), size);
  }
  return text;
}

void SetNonBlocking(int fd) {
  Check(fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK) == 0, "fcntl");
}

bool IsReadable(int fd) { return PollIn(fd, {}); }

bool BecomesReadable(int fd) { return PollIn(fd, subject.wait_limit); }

bool Eventually(const std::function<bool()>& condition) {
  const Clock::time_point start = Clock::now();
  while (!condition()) {
    const Clock::duration waited = Clock::now() - start;
    if (waited > subject.wait_limit) return false;
    // A device in software needs the processor that we would spin on.
    if (waited < kBusyWait) {
      sched_yield();
    } else {
      usleep(waited < kLongWait ? kNap : kLongNap);
    }
  }
  return true;
}

}  // namespace urxe::test
