#pragma once

#include <array>
#include <cstdint>
#include <ctime>
#include <deque>
#include <optional>
#include <unordered_map>

#include "emulator/check/finding_log.h"
#include "emulator/os/time.h"

namespace urxe::check {

// Keeps send requests from the transport until the thread that posted them has polled in vain, has
// gone to sleep or has run for a while. Nothing can have answered them meanwhile, so whatever that
// thread does to them is a race, and one that it always loses.
//
// The while is of the thread's own processor time, so that a busy machine changes nothing. Every
// call needs the process's lock.
class Holds {
 public:
  class Queue {
   public:
    // Its requests up to that one may go.
    virtual void Release(uint64_t serial) = 0;
    // Whether the completion of an earlier request is still to come.
    virtual bool FollowsSignalled(uint64_t serial) const = 0;

   protected:
    ~Queue() = default;
  };

  // The requests from `first` to `last`. `prompt` is whether OnTimer will come on time.
  void Add(Queue& queue, uint64_t first, uint64_t last, StackId posted, Time now, bool prompt);
  void Forget(const Queue& queue);

  // These two are about the calling thread.
  void OnEmptyPoll();
  void OnSleep();

  Time Deadline() const { return count_ != 0 ? deadline_ : kNever; }
  void OnTimer(Time now);
  void ReleaseAll();

 private:
  struct Hold {
    Queue* queue;
    uint64_t first;
    uint64_t last;
    StackId posted;
    bool patient;
    Time since;
    uint64_t polls_before;
    std::optional<Duration> run_time_before;
  };
  struct Thread {
    // Empty once it has ended.
    std::optional<Duration> RunTime() const;
    bool IsAsleep() const;

    clockid_t clock;
    pid_t id;
    std::deque<Hold> holds;
    uint64_t polls = 0;
    std::optional<Duration> last_run_time;
  };

  struct History {
    uint8_t posts;           // Up to a limit.
    bool released_by_timer;  // The last time.
  };

  Thread* Caller();
  Thread& AddCaller();
  template <typename IsDue>
  void Release(Thread& thread, bool by_timer, IsDue is_due);

  std::unordered_map<uint64_t, Thread> threads_;
  size_t count_ = 0;
  Time deadline_ = kNever;
  std::array<History, FindingLog::kStacks + 1> places_{};
};

}  // namespace urxe::check
