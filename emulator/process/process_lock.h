#ifndef URXE_EMULATOR_PROCESS_PROCESS_LOCK_H_
#define URXE_EMULATOR_PROCESS_PROCESS_LOCK_H_

#include <atomic>
#include <mutex>

namespace urxe::process {

// The one lock over all that a process emulates. A mutex is not fair, so those who would take it
// over and over give way to those who need it once.
class ProcessLock {
 public:
  enum class Purpose {
    kVerb,        // Waits its turn.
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
    ProcessLock* lock_ = nullptr;
  };

  ProcessLock();

  // Whether any thread has polled since the last call.
  bool WasPolled() { return polled_.exchange(false, std::memory_order_relaxed); }

  void BeforeFork() { Acquire(Purpose::kVerb); }
  void AfterForkInParent() { mutex_.unlock(); }
  void AfterForkInChild();

 private:
  bool Acquire(Purpose purpose);

  std::mutex mutex_;
  std::atomic<int> waiting_ = 0;
  std::atomic<bool> polled_ = false;
};

}  // namespace urxe::process

#endif  // URXE_EMULATOR_PROCESS_PROCESS_LOCK_H_
