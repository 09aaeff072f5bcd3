#include "emulator/device/completion_queue.h"

#include <algorithm>
#include <utility>

namespace urxe::device {

CompletionQueue::CompletionQueue(Owner owner, Quota::Share share, RingMemory memory,
                                 std::shared_ptr<EventQueue> channel, uint64_t user_handle)
    : owner_(std::move(owner)),
      share_(std::move(share)),
      memory_(std::move(memory)),
      ring_(memory_.Ring()),
      channel_(std::move(channel)),
      notifications_{user_handle},
      errors_{user_handle} {}

CompletionQueue::~CompletionQueue() {
  if (channel_) channel_->Forget(notifications_);
  owner_.async_events->Forget(errors_);
}

bool CompletionQueue::Push(const ib_uverbs_wc& completion, bool solicited) {
  if (overrun_) return false;
  if (ring_.Room() == 0) {
    overrun_ = true;
    owner_.device.Explain(
        {},
        fmt::format("a CQ has overrun its {} entries (CQ_ERR); make it larger, or poll it sooner",
                    Capacity()));
    owner_.async_events->Push({&errors_, static_cast<uint32_t>(kabi::AsyncEvent::kCqError)});
    return false;
  }
  {
    const std::lock_guard lock(mutex_);
    ring_.Vacant<ib_uverbs_wc>() = completion;
    ring_.Push();
  }
  const bool urgent = solicited || completion.status != 0;
  if (armed_ == Armed::kForAny || (armed_ == Armed::kForSolicited && urgent)) {
    armed_ = Armed::kNo;
    if (channel_) channel_->Push({&notifications_});
  }
  return true;
}

void CompletionQueue::Arm(bool solicited_only) {
  armed_ = std::max(armed_, solicited_only ? Armed::kForSolicited : Armed::kForAny);
  if (Engine* engine = owner_.process.RunningEngine()) engine->StayAlert(Now());
}

uint32_t CompletionQueue::Poll(std::span<ib_uverbs_wc> completions) {
  if (ring_.Size() == 0) owner_.process.Poll();
  return ring_.Size() == 0 ? 0 : Take(completions);
}

uint32_t CompletionQueue::Take(std::span<ib_uverbs_wc> completions) {
  const std::lock_guard lock(mutex_);
  completions = completions.first(std::min<size_t>(completions.size(), ring_.Size()));
  for (ib_uverbs_wc& completion : completions) {
    completion = ring_.Peek<ib_uverbs_wc>();
    ring_.Pop();
  }
  return completions.size();
}

}  // namespace urxe::device
