#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>

#include "emulator/os/shard.h"

namespace urxe::process {

// The lock over all that a process emulates. It has a mutex for each shard. Posts, polls and
// engines take that of their shard, and all else takes them all. A mutex is not fair, so pollers
// and the engines' threads give way to verbs.
class ProcessLock {
  struct Part;

 public:
  enum class Purpose {
    kVerb,        // Waits its turn.
    kSetUp,       // Also excludes other kSetUp holders and fork, and so may use Released.
    kBackground,  // Lets waiting verbs go first.
    kPoll,        // Never waits: whoever has the lock makes progress, too.
  };

  // Names a shard. Only a holder of the whole lock may change it.
  using Shard = std::atomic<uint8_t>;

  // Of the whole process.
  class Held {
   public:
    explicit Held(ProcessLock& lock, Purpose purpose = Purpose::kVerb);
    Held(const Held&) = delete;
    ~Held() { lock_.Release(); }

   private:
    std::unique_lock<std::mutex> set_up_;
    ProcessLock& lock_;
  };

  class HeldShard {
   public:
    HeldShard(ProcessLock& lock, const Shard& shard, Purpose purpose = Purpose::kVerb);
    HeldShard(const HeldShard&) = delete;
    ~HeldShard();

    // False only for a poll.
    explicit operator bool() const { return part_ != nullptr; }

   private:
    Part* part_;
  };

  ProcessLock();

  // Runs `work` with the lock released, for a kSetUp holder that waits for the broker. Posts, polls
  // and the engines go on meanwhile.
  template <typename Work>
  auto Released(Work work) {
    Release();
    const auto take_back = [](ProcessLock* lock) { lock->Acquire(Purpose::kVerb); };
    const std::unique_ptr<ProcessLock, decltype(take_back)> afterwards(this, take_back);
    return work();
  }

  // These need the whole lock. It then covers that many shards.
  void Cover(size_t shards);
  // While they are merged, all shards have the same mutex.
  void SetMerged(bool merged) { merged_ = merged; }
  bool IsMerged() const { return merged_; }

  // Notes that a thread polls the shard. Unless it is that thread's `own`, this fails if another
  // thread has polled it lately.
  bool ClaimPolling(uint8_t shard, const void* thread, bool own);
  // Whether any thread has polled the shard since the last call.
  bool WasPolled(uint8_t shard) {
    return parts_[shard].poller.exchange(nullptr, std::memory_order_relaxed) != nullptr;
  }

  void BeforeFork();
  void AfterForkInParent();
  void AfterForkInChild();

 private:
  struct alignas(64) Part {
    bool Acquire(Purpose purpose);

    std::mutex mutex;
    std::atomic<int> waiting = 0;
    alignas(64) std::atomic<const void*> poller = nullptr;  // Other shards' pollers read it.
  };

  void Acquire(Purpose purpose);
  void Release();

  std::mutex set_up_;  // Taken first, and then the parts in their order.
  size_t covered_ = 1;
  std::atomic<bool> merged_ = false;
  std::array<Part, kMostShards> parts_;
};

}  // namespace urxe::process
