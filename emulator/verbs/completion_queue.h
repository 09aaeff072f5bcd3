#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>

#include "emulator/check/queue_limits.h"
#include "emulator/process/event_queue.h"
#include "emulator/process/process.h"
#include "emulator/verbs/domains.h"
#include "emulator/verbs/program_queues.h"
#include "emulator/verbs/queue_slots.h"
#include "emulator/verbs/ring_memory.h"
#include "kabi/urxe.h"

namespace urxe::verbs {

// The process and the device that a context and its queues belong to.
struct DeviceRef {
  process::Process& process;
  process::Device& device;
};

// Unless a method says otherwise, its caller holds the process's lock. For completions, that of its
// home will do.
class CompletionQueue : public Object, public kabi::CqCookie {
 public:
  static constexpr ObjectKind kKind = ObjectKind::kCq;

  // Leads to the completions of one queue of a QP, so that they are found without a search.
  struct Chain {
    uint64_t newest = 0;  // Its place among all that the CQ has had, from 1.
  };
  // Where a completion is from, and which slots polling it frees.
  struct Origin {
    QueueSlots* queue;  // Null once that has been reset or destroyed.
    Chain* chain;       // Null if no QP will take it back.
    uint32_t slots;
    uint32_t earlier = 0;  // How far back the chain's previous one is, if anywhere.
    bool removed = false;  // It only waits to be passed over.
  };
  struct Storage {
    uint32_t capacity;
    RingMemory completions;
    RingMemory origins;  // Out of the program's reach.
  };
  struct Parts {
    process::Quota::Share share;
    Storage storage;
    // These two may be null.
    std::shared_ptr<process::EventQueue> channel;
    std::shared_ptr<ProtectionDomain> parent_domain;
    registry::RecordId context;
    uint64_t wc_fields;
    bool ignores_overrun;
    uint32_t asked;
  };

  static Result<> CheckSize(uint32_t entries, const Profile& profile);
  static Result<Storage> Allocate(uint32_t entries, const Profile& profile, RingBacking& place);

  CompletionQueue(DeviceRef owner, Parts parts, std::shared_ptr<process::EventQueue> events,
                  uint64_t user_handle);
  ~CompletionQueue() override;

  uint32_t Capacity() const { return parts_.storage.capacity; }
  // What the program is told. In a checked run, that is what the tightest device would grant.
  uint32_t Announced() const { return checks_ ? checks_->Asked() : Capacity(); }
  uint32_t Waiting() const {
    if (program_) return program_->Waiting();
    return IsMapped() ? ring_.Size() : waiting_.load(std::memory_order_relaxed);
  }
  // Null unless the run is checked.
  check::CqChecks* Checks() const { return checks_.get(); }
  registry::CqRecord Record() const { return {parts_.context, Capacity()}; }
  mminfo Location() const { return parts_.storage.completions.Location(); }
  // These two are for a CQ that is being destroyed.
  const process::EventQueue::Source& Notifications() {
    return parts_.channel ? parts_.channel->Forget(notifications_) : notifications_;
  }
  const process::EventQueue::Source& Events() { return errors_.FinalCounts(); }

  // From now on the completions go there.
  void Follow(std::unique_ptr<ProgramCq> program);
  ProgramCq* Program() const { return program_.get(); }

  // False if the CQ has overrun, now or earlier.
  bool Push(const ib_uverbs_wc& completion, const Origin& origin, bool solicited);
  // The QP is reset or destroyed. On hardware its completions go with it.
  void Forget(Chain& chain);
  // The SRQ is destroyed.
  void Forget(const QueueSlots& queue);
  // Frees the slots of what the stock provider has polled, which it does without telling us.
  void NoticePolls(Chain& chain);

  void Arm(bool solicited_only);
  void Notify();
  Result<> Moderate(const ib_uverbs_cq_moderation& moderation);
  // Moderation may hold an event back. The caller of Push must call OnTimer by this time.
  Time EventDue() const { return event_due_; }
  void OnTimer(Time now);

  Result<> Resize(uint32_t entries, RingBacking& place);

  // For our provider, which takes either an ib_uverbs_wc or all of a TimedCompletion. Called
  // without the process's lock.
  template <typename Completion>
  uint32_t Poll(std::span<Completion> completions) {
    if (waiting_.load(std::memory_order_relaxed) == 0) owner_.process.GetShards().Poll(home.shard);
    if (waiting_.load(std::memory_order_relaxed) == 0) return 0;
    completions = Take(completions);
    if (checks_) [[unlikely]] {
      for (Completion& completion : completions) check::MarkUndefinedFields(completion);
      if (check::TheChecker().poison.IsAvailable()) {
        const process::ProcessLock::Held held(owner_.process.Lock());
        checks_->OnPolled(Waiting());
      }
    }
    return completions.size();
  }

  process::Home home;

 private:
  template <typename Completion>
  std::span<Completion> Take(std::span<Completion> completions) {
    const std::lock_guard lock(mutex_);
    completions = completions.first(std::min<size_t>(completions.size(), ring_.Size() - removed_));
    for (Completion& completion : completions) {
      for (; removed_ != 0 && origins_.Peek<Origin>(origins_.Size() - ring_.Size()).removed;
           --removed_)
        ring_.Pop();
      auto entry = ring_.Peek<kabi::TimedCompletion>();
      ring_.Pop();
      // ibv_poll_cq fills in all of its struct, whatever wc_flags asked for. UCX counts on that.
      if constexpr (std::is_same_v<Completion, ib_uverbs_wc>) {
        Spoil(entry, kabi::kWcStandardFields);
        completion = entry.completion;
      } else {
        Spoil(entry, parts_.wc_fields);
        completion = entry;
      }
    }
    FreeSlotsOfPolled();
    CountWaiting();
    return completions;
  }

  enum class Armed { kNo, kForSolicited, kForAny };

  // The stock provider takes from its ring under a lock of its own, so we cannot.
  bool IsMapped() const { return Location().size != 0; }
  // False if the completion is lost.
  bool Enter(const ib_uverbs_wc& completion, const Origin& origin, bool solicited);
  void Spoil(kabi::TimedCompletion& entry, uint64_t wc_fields) const;
  void SetArmed(Armed armed);
  void Disown(Chain& chain, bool remove);

  // These need mutex_.
  void PushOrigin(Origin origin);
  void DropRemoved();
  void CountWaiting() { waiting_.store(ring_.Size() - removed_, std::memory_order_relaxed); }
  void FreeSlotsOfPolled() {
    for (uint32_t known = origins_.Size(), waiting = ring_.Size(); known > waiting; --known) {
      const Origin origin = origins_.Peek<Origin>();
      origins_.Pop();
      ++retired_;
      if (origin.queue != nullptr) origin.queue->Free(origin.slots);
    }
  }

  DeviceRef owner_;
  Parts parts_;
  // Keeps pollers apart, and away from a ring that is being replaced.
  std::mutex mutex_;
  transport::Ring ring_;
  transport::Ring origins_;  // One for each completion, until we know that it has been polled.
  std::atomic<uint32_t> waiting_ = 0;  // For a look without a lock.
  uint64_t retired_ = 0;               // How many origins have left.
  uint32_t removed_ = 0;
  uint64_t user_handle_;  // The address of the program's ibv_cq.
  process::EventQueue::Source notifications_;
  process::AsyncSource errors_;
  Armed armed_ = Armed::kNo;
  ib_uverbs_cq_moderation moderation_{};
  uint32_t unannounced_ = 0;  // The completions that a held event is for.
  Time event_due_ = kNever;
  bool overrun_ = false;
  std::unique_ptr<check::CqChecks> checks_;
  std::unique_ptr<ProgramCq> program_;
};

}  // namespace urxe::verbs
