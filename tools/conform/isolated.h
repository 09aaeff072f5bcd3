// Work that may crash or hang, in a process of its own. The runner itself never touches RDMA.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <new>
#include <optional>
#include <string>

#include "emulator/os/fd.h"

namespace urxe::conform {

using Seconds = std::chrono::duration<double>;

enum class Outcome { kPassed, kSkipped, kFailed, kCrashed, kHung };

struct Ending {
  Outcome outcome;
  std::string cause;  // Of a skip, a crash or a hang.
  std::string output;
  Seconds time;
};

void* MapShared(size_t size);
void UnmapShared(void* start, size_t size);

// A value that the processes which are forked later share with this one.
template <typename T>
class Shared {
 public:
  Shared() = default;
  Shared(const Shared&) = delete;
  Shared& operator=(const Shared&) = delete;
  ~Shared() { UnmapShared(value_, sizeof(T)); }

  T* operator->() const { return value_; }
  T& operator*() const { return *value_; }

 private:
  T* value_ = new (MapShared(sizeof(T))) T();
};

class Isolated {
 public:
  // What the process and its children tell the runner.
  struct Notes {
    std::atomic<Outcome> outcome = Outcome::kPassed;  // The first skip or failure stands.
    bool finished = false;
    char reason[1024] = {};
  };

  Isolated(const std::function<void()>& body, Seconds limit);

  Seconds Age() const { return std::chrono::steady_clock::now() - start_; }
  // Does not wait. Past the limit, it kills the process.
  std::optional<Ending> Poll();
  Ending Wait();

  // Returns when any such process has ended, or a little later.
  static void AwaitAny();

 private:
  std::string Output() const;

  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  const Seconds limit_;
  const Shared<Notes> notes_;
  const urxe::Fd output_;
  pid_t pid_ = 0;
};

// For `body` to call. Fail returns.
void Fail(const std::string& message);
[[noreturn]] void Skip(const std::string& reason);

}  // namespace urxe::conform
