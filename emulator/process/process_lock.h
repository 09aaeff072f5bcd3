#pragma once

#include <atomic>
#include <memory>
#include <mutex>

namespace urxe::process {

// The one lock over all that a process emulates. A mutex is not fair, so pollers and the engine's
// thread give way to verbs.
class ProcessLock {
 public:
  enum class Purpose {
    kVerb,        // Waits its turn.
    kSetUp,       // Also excludes other kSetUp holders and fork, and so may use Released.
    kBackground,  // Lets waiting verbs go first.
    kPoll,        // Never waits: whoever has the lock makes progress, too.
  };

  class Held {
   public:
    explicit Held(ProcessLock& lock, Purpose purpose = Purpose::kVerb);
    Held(const Held&) = delete;
    ~Held();

    // False only for a poll.
    explicit operator bool() const { return lock_ != nullptr; }

   private:
    std::unique_lock<std::mutex> set_up_;
    ProcessLock* lock_ = nullptr;
  };

  ProcessLock();

  // Runs `work` with the lock released, for a kSetUp holder that waits for the broker. Posts, polls
  // and the engine go on meanwhile.
  template <typename Work>
  auto Released(Work work) {
    mutex_.unlock();
    const auto take_back = [](ProcessLock* lock) { lock->Acquire(Purpose::kVerb); };
    const std::unique_ptr<ProcessLock, decltype(take_back)> afterwards(this, take_back);
    return work();
  }

  // Whether any thread has polled since the last call.
  bool WasPolled() { return polled_.exchange(false, std::memory_order_relaxed); }

  void BeforeFork();
  void AfterForkInParent();
  void AfterForkInChild();

 private:
  bool Acquire(Purpose purpose);

  std::mutex set_up_;  // Taken first.
  std::mutex mutex_;
  std::atomic<int> waiting_ = 0;
  std::atomic<bool> polled_ = false;
};

}  // namespace urxe::process
