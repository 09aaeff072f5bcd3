#ifndef URXE_EMULATOR_DEVICE_COMPLETION_QUEUE_H_
#define URXE_EMULATOR_DEVICE_COMPLETION_QUEUE_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>

#include "emulator/device/event_queue.h"
#include "emulator/device/handle_table.h"
#include "emulator/device/process.h"
#include "emulator/device/ring_memory.h"
#include "kabi/urxe.h"

namespace urxe::device {

// What the queues of one context have in common.
struct Owner {
  Process& process;
  Device& device;
  std::shared_ptr<EventQueue> async_events;
};

class CompletionQueue : public Object, public kabi::CqCookie {
 public:
  static constexpr std::string_view kKind = "CQ";

  // The channel may be null.
  CompletionQueue(Owner owner, Quota::Share share, RingMemory memory,
                  std::shared_ptr<EventQueue> channel, uint64_t user_handle);
  ~CompletionQueue() override;

  uint32_t Capacity() const { return ring_.Capacity(); }
  mminfo Location() const { return memory_.Location(); }
  ib_uverbs_destroy_cq_resp EventsReported() const {
    return {notifications_.reported, errors_.reported};
  }

  // False if the CQ has overrun, now or earlier.
  bool Push(const ib_uverbs_wc& completion, bool solicited);
  void Arm(bool solicited_only);

  // For our provider. Called without the process's lock.
  uint32_t Poll(std::span<ib_uverbs_wc> completions);

 private:
  enum class Armed { kNo, kForSolicited, kForAny };

  uint32_t Take(std::span<ib_uverbs_wc> completions);

  Owner owner_;
  Quota::Share share_;
  RingMemory memory_;
  // Keeps pollers apart. The producer takes it too, so that race detectors see the order.
  std::mutex mutex_;
  transport::Ring ring_;
  std::shared_ptr<EventQueue> channel_;
  EventQueue::Source notifications_;
  EventQueue::Source errors_;
  Armed armed_ = Armed::kNo;
  bool overrun_ = false;
};

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_COMPLETION_QUEUE_H_
