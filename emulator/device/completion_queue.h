#ifndef URXE_EMULATOR_DEVICE_COMPLETION_QUEUE_H_
#define URXE_EMULATOR_DEVICE_COMPLETION_QUEUE_H_

#include <atomic>
#include <memory>
#include <mutex>
#include <span>

#include "emulator/device/domains.h"
#include "emulator/device/event_queue.h"
#include "emulator/device/process.h"
#include "emulator/device/ring_memory.h"
#include "kabi/urxe.h"

namespace urxe::device {

// What the queues of one context have in common.
struct Owner {
  Process& process;
  Device& device;
};

class CompletionQueue : public Object, public kabi::CqCookie {
 public:
  static constexpr ObjectKind kKind = ObjectKind::kCq;

  struct Parts {
    Quota::Share share;
    RingMemory memory;
    // These two may be null.
    std::shared_ptr<EventQueue> channel;
    std::shared_ptr<ProtectionDomain> parent_domain;
    RecordId context;
    uint64_t wc_fields;
    bool ignores_overrun;
  };

  static Result<transport::Ring::Shape> ShapeFor(uint32_t entries, const Profile& profile);

  CompletionQueue(Owner owner, Parts parts, std::shared_ptr<EventQueue> events,
                  uint64_t user_handle);
  ~CompletionQueue() override;

  uint32_t Capacity() const {
    return std::min(ring_.Capacity(), owner_.device.Abilities().max_cqe);
  }
  CqRecord Record() const { return {parts_.context, Capacity()}; }
  mminfo Location() const { return parts_.memory.Location(); }
  ib_uverbs_destroy_cq_resp EventsReported() const {
    return {notifications_.reported, errors_.Reported()};
  }

  // False if the CQ has overrun, now or earlier.
  bool Push(const ib_uverbs_wc& completion, bool solicited);
  // Takes back what a QP has completed and the program has not polled, as hardware's providers do.
  void Purge(wire::Qpn qpn);
  void Arm(bool solicited_only);
  Result<> Resize(uint32_t entries, RingPlace& place);

  // For our provider, which takes either an ib_uverbs_wc or all of a TimedCompletion. Called
  // without the process's lock.
  template <typename Completion>
  uint32_t Poll(std::span<Completion> completions) {
    if (waiting_.load(std::memory_order_relaxed) == 0) owner_.process.Poll();
    if (waiting_.load(std::memory_order_relaxed) == 0) return 0;
    const std::lock_guard lock(mutex_);
    completions = completions.first(std::min<size_t>(completions.size(), ring_.Size()));
    for (Completion& completion : completions) {
      completion = ring_.Peek<Completion>();
      ring_.Pop();
    }
    waiting_.store(ring_.Size(), std::memory_order_relaxed);
    return completions.size();
  }

 private:
  enum class Armed { kNo, kForSolicited, kForAny };

  // The stock provider takes from its ring under a lock of its own, so we cannot.
  bool IsMapped() const { return Location().size != 0; }
  void Enter(const ib_uverbs_wc& completion);

  Owner owner_;
  Parts parts_;
  // Keeps pollers apart, and away from a ring that is being replaced.
  std::mutex mutex_;
  transport::Ring ring_;
  std::atomic<uint32_t> waiting_ = 0;  // The ring's size, for a look without a lock.
  EventQueue::Source notifications_;
  AsyncSource errors_;
  Armed armed_ = Armed::kNo;
  bool overrun_ = false;
};

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_COMPLETION_QUEUE_H_
