#include "emulator/device/completion_queue.h"

#include <algorithm>

#include "emulator/os/annotations.h"

namespace urxe::device {
namespace {

template <typename Clock>
uint64_t NanosecondsOf() {
  return std::chrono::nanoseconds{Clock::now().time_since_epoch()}.count();
}

}  // namespace

Result<transport::Ring::Shape> CompletionQueue::ShapeFor(uint32_t entries, const Profile& profile) {
  if (entries == 0 || entries > profile.max_cqe) {
    return Refuse(EINVAL, "cqe {} is not between 1 and max_cqe {}", static_cast<int32_t>(entries),
                  profile.max_cqe);
  }
  // The times fit into what the stock provider takes for padding.
  return transport::Ring::Shape::For(entries, sizeof(kabi::TimedCompletion));
}

CompletionQueue::CompletionQueue(Owner owner, Parts parts, std::shared_ptr<EventQueue> events,
                                 uint64_t user_handle)
    : owner_(owner),
      parts_(std::move(parts)),
      ring_(parts_.memory.Ring()),
      notifications_{user_handle},
      errors_(std::move(events), user_handle) {
  IgnoreRacesOn(&waiting_, sizeof(waiting_));
  owner_.process.FreeInChild(mutex_);
}

CompletionQueue::~CompletionQueue() {
  owner_.process.Forget(mutex_);
  if (parts_.channel) parts_.channel->Forget(notifications_);
}

bool CompletionQueue::Push(const ib_uverbs_wc& completion, bool solicited) {
  if (!overrun_) Enter(completion);
  if (overrun_) return false;
  const bool urgent = solicited || completion.status != 0;
  if (armed_ == Armed::kForAny || (armed_ == Armed::kForSolicited && urgent)) {
    armed_ = Armed::kNo;
    if (parts_.channel) parts_.channel->Push({&notifications_});
  }
  return true;
}

void CompletionQueue::Enter(const ib_uverbs_wc& completion) {
  const std::lock_guard lock(mutex_);
  const bool full = ring_.Size() >= Capacity();
  if (full && !parts_.ignores_overrun) {
    overrun_ = true;
    owner_.device.Explain(
        {},
        fmt::format("a CQ has overrun its {} entries (CQ_ERR); make it larger, or poll it sooner",
                    Capacity()));
    return errors_.Raise(kabi::AsyncEvent::kCqError);
  }
  if (full && IsMapped()) return;
  if (full) ring_.Pop();
  const auto wants = [&](uint64_t field) { return (parts_.wc_fields & field) != 0; };
  ring_.Vacant<kabi::TimedCompletion>() = {
      completion, wants(kabi::kWcTimestamp) ? NanosecondsOf<std::chrono::steady_clock>() : 0,
      wants(kabi::kWcWallClock) ? NanosecondsOf<std::chrono::system_clock>() : 0};
  ring_.Push();
  waiting_.store(ring_.Size(), std::memory_order_relaxed);
}

void CompletionQueue::Purge(wire::Qpn qpn) {
  if (IsMapped()) return;
  const std::lock_guard lock(mutex_);
  uint32_t first = 0;
  while (first < ring_.Size() && ring_.Peek<ib_uverbs_wc>(first).qp_num != Value(qpn)) ++first;
  if (first == ring_.Size()) return;
  for (uint32_t left = ring_.Size(); left > 0; --left) {
    const auto entry = ring_.Peek<kabi::TimedCompletion>();
    ring_.Pop();
    if (entry.completion.qp_num == Value(qpn)) continue;
    ring_.Vacant<kabi::TimedCompletion>() = entry;
    ring_.Push();
  }
  waiting_.store(ring_.Size(), std::memory_order_relaxed);
}

void CompletionQueue::Arm(bool solicited_only) {
  armed_ = std::max(armed_, solicited_only ? Armed::kForSolicited : Armed::kForAny);
  if (Engine* engine = owner_.process.RunningEngine()) engine->StayAlert(Now());
}

Result<> CompletionQueue::Resize(uint32_t entries, RingPlace& place) {
  if (auto able = owner_.device.Use(Capability::kResizeCq); !able) return able;
  auto shape = ShapeFor(entries, owner_.device.Abilities());
  if (!shape) return Pass(shape);
  const std::lock_guard lock(mutex_);
  if (ring_.Size() > entries)
    return Refuse(EINVAL, "it holds {} completions, more than cqe {}", ring_.Size(), entries);
  auto memory = RingMemory::Create(*shape, place);
  if (!memory) return Pass(memory);
  ring_.MoveTo(memory->Ring());
  parts_.memory = std::move(*memory);
  owner_.device.Used().Reach(&Profile::max_cqe, entries);
  listing.Update(Record());
  return {};
}

}  // namespace urxe::device
