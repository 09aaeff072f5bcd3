#include "emulator/verbs/completion_queue.h"

#include <algorithm>

#include "emulator/memory/user_memory.h"
#include "emulator/os/annotations.h"
#include "emulator/verbs/checks.h"
#include "emulator/verbs/undefined_fields.h"

namespace urxe::verbs {
namespace {

using transport::Ring;

template <typename Clock>
uint64_t NanosecondsOf() {
  return std::chrono::nanoseconds{Clock::now().time_since_epoch()}.count();
}

}  // namespace

Result<> CompletionQueue::CheckSize(uint32_t entries, const Profile& profile) {
  if (entries == 0 || entries > profile.max_cqe) {
    return Refuse(EINVAL, "cqe {} is not between 1 and max_cqe {}", static_cast<int32_t>(entries),
                  profile.max_cqe);
  }
  return {};
}

Result<CompletionQueue::Storage> CompletionQueue::Allocate(uint32_t entries, const Profile& profile,
                                                           RingBacking& place) {
  const uint32_t capacity = profile.Granted(entries, profile.max_cqe);
  // The times fit into what the stock provider takes for padding.
  auto completions =
      RingMemory::Create(Ring::Shape::For(capacity, sizeof(kabi::TimedCompletion)), place);
  if (!completions) return Pass(completions);
  RingBacking heap;
  auto origins = RingMemory::Create(Ring::Shape::For(capacity, sizeof(Origin)), heap);
  if (!origins) return Pass(origins);
  return Storage{capacity, std::move(*completions), std::move(*origins)};
}

CompletionQueue::CompletionQueue(DeviceRef owner, Parts parts,
                                 std::shared_ptr<process::EventQueue> events, uint64_t user_handle)
    : owner_(owner),
      parts_(std::move(parts)),
      ring_(parts_.storage.completions.Ring()),
      origins_(parts_.storage.origins.Ring()),
      user_handle_(user_handle),
      notifications_{user_handle},
      errors_(std::move(events), user_handle) {
  IgnoreRacesOn(&waiting_, sizeof(waiting_));
  owner_.process.FreeInChild(mutex_);
  if (check::Checker* checker = check::Checker::OfProcess()) {
    checks_ = std::make_unique<check::CqChecks>(
        checker->poison, IsMapped() ? Capacity() : parts_.asked, !IsMapped());
    if (parts_.ignores_overrun) checks_->IgnoreOverruns();
  }
}

CompletionQueue::~CompletionQueue() {
  owner_.process.Forget(mutex_);
  SetArmed(Armed::kNo);
  if (!parts_.channel) return;
  parts_.channel->Forget(notifications_);
  if (program_) --parts_.channel->armed_cqs;
}

void CompletionQueue::Follow(std::unique_ptr<ProgramCq> program) {
  program_ = std::move(program);
  // The checker learns of its polls and its arming too late to judge them.
  if (parts_.channel) ++parts_.channel->armed_cqs;
  if (checks_)
    checks_ = std::make_unique<check::CqChecks>(check::TheChecker().poison, Capacity(), false);
  if (checks_ && parts_.ignores_overrun) checks_->IgnoreOverruns();
}

bool CompletionQueue::Push(const ib_uverbs_wc& completion, const Origin& origin, bool solicited) {
  if (checks_) checks_->OnCompletion(wire::Qpn{completion.qp_num}, completion.wr_id, Waiting());
  if (program_) program_->NoticeArming();
  if (overrun_ || !Enter(completion, origin, solicited) || program_)
    origin.queue->Free(origin.slots);
  if (overrun_) return false;
  const bool urgent = solicited || completion.status != 0;
  if (armed_ == Armed::kForAny || (armed_ == Armed::kForSolicited && urgent)) {
    if (++unannounced_ >= moderation_.cq_count || moderation_.cq_period == 0) {
      Notify();
    } else if (event_due_ == kNever) {
      event_due_ = owner_.process.Now() + std::chrono::microseconds(moderation_.cq_period);
    }
  }
  return true;
}

void CompletionQueue::SetArmed(Armed armed) {
  if (parts_.channel)
    parts_.channel->armed_cqs +=
        static_cast<int>(armed != Armed::kNo) - static_cast<int>(armed_ != Armed::kNo);
  armed_ = armed;
}

void CompletionQueue::Notify() {
  if (program_) program_->OnEvent();
  SetArmed(Armed::kNo);
  unannounced_ = 0;
  event_due_ = kNever;
  if (parts_.channel) parts_.channel->Push({&notifications_});
}

void CompletionQueue::OnTimer(Time now) {
  if (event_due_ != kNever && event_due_ <= now) Notify();
}

bool CompletionQueue::Enter(const ib_uverbs_wc& completion, const Origin& origin, bool solicited) {
  const std::lock_guard lock(mutex_);
  const bool full = Waiting() >= Capacity();
  if (full && !parts_.ignores_overrun) {
    overrun_ = true;
    owner_.device.Explain(
        {},
        fmt::format("a CQ has overrun its {} entries (CQ_ERR); make it larger, or poll it sooner",
                    Capacity()));
    errors_.Raise(kabi::AsyncEvent::kCqError);
    return false;
  }
  if (program_) {
    program_->Write(completion, solicited);
    return true;
  }
  if (full && IsMapped()) return false;
  if (full || ring_.Room() == 0) DropRemoved();
  if (full) ring_.Pop();
  if (full || IsMapped()) FreeSlotsOfPolled();

  const Profile& profile = owner_.device.GetProfile();
  const auto wants = [&](uint64_t field) { return (parts_.wc_fields & field) != 0; };
  auto& entry = ring_.Vacant<kabi::TimedCompletion>();
  entry = {completion,
           wants(kabi::kWcTimestamp)
               ? kabi::Ticks(NanosecondsOf<std::chrono::steady_clock>(), profile.hca_core_clock)
               : 0,
           wants(kabi::kWcWallClock) ? NanosecondsOf<std::chrono::system_clock>() : 0};
  if (IsMapped()) Spoil(entry, kabi::kWcStandardFields);
  PushOrigin(origin);
  ring_.Push();
  CountWaiting();
  return true;
}

void CompletionQueue::Spoil(kabi::TimedCompletion& entry, uint64_t wc_fields) const {
  if (owner_.device.GetProfile().quirks.junk_in_undefined_fields)
    SpoilUndefinedFields(entry, wc_fields);
}

void CompletionQueue::PushOrigin(Origin origin) {
  if (Chain* chain = origin.chain) {
    const uint64_t place = retired_ + origins_.Size() + 1;
    origin.earlier = chain->newest > retired_ ? place - chain->newest : 0;
    chain->newest = place;
  }
  origins_.Vacant<Origin>() = origin;
  origins_.Push();
}

void CompletionQueue::DropRemoved() {
  if (removed_ == 0) return;
  std::vector<std::pair<Origin, kabi::TimedCompletion>> kept;
  kept.reserve(ring_.Size() - removed_);
  removed_ = 0;
  for (; origins_.Size() != 0; origins_.Pop(), ring_.Pop(), ++retired_) {
    if (!origins_.Peek<Origin>().removed)
      kept.emplace_back(origins_.Peek<Origin>(), ring_.Peek<kabi::TimedCompletion>());
  }
  for (const auto& [origin, entry] : kept) {
    PushOrigin(origin);
    ring_.Vacant<kabi::TimedCompletion>() = entry;
    ring_.Push();
  }
}

void CompletionQueue::Disown(Chain& chain, bool remove) {
  const std::lock_guard lock(mutex_);
  FreeSlotsOfPolled();
  for (uint64_t place = std::exchange(chain.newest, 0); place > retired_;) {
    Origin& origin = origins_.At<Origin>(place - retired_ - 1);
    if (origin.queue != nullptr) origin.queue->Free(origin.slots);
    place = origin.earlier != 0 ? place - origin.earlier : 0;
    origin = {.removed = remove};
    if (remove) ++removed_;
  }
  CountWaiting();
}

void CompletionQueue::NoticePolls(Chain& chain) {
  // A batch of ibv_next_poll shows only at its end, and the program may post before that. So on an
  // extended CQ, any completion may have been polled.
  kabi::ExtendedCqHead head{};
  const bool extended = memory::Load(user_handle_, std::as_writable_bytes(std::span(&head, 1))) &&
                        head.start_poll != 0;
  if (extended) return Disown(chain, /*remove=*/false);
  const std::lock_guard lock(mutex_);
  FreeSlotsOfPolled();
}

void CompletionQueue::Forget(Chain& chain) {
  const bool remove = !IsMapped() && !owner_.device.GetProfile().quirks.completions_outlive_qp;
  Disown(chain, remove);
}

void CompletionQueue::Forget(const QueueSlots& queue) {
  const std::lock_guard lock(mutex_);
  for (uint32_t i = 0; i < origins_.Size(); ++i) {
    if (Origin& origin = origins_.At<Origin>(i); origin.queue == &queue) origin.queue = nullptr;
  }
}

void CompletionQueue::Arm(bool solicited_only) {
  SetArmed(std::max(armed_, solicited_only ? Armed::kForSolicited : Armed::kForAny));
  if (parts_.channel) parts_.channel->Show();
  owner_.process.GetShards().SuspendStandby(home);
}

Result<> CompletionQueue::Moderate(const ib_uverbs_cq_moderation& moderation) {
  return AtMost("cq_period", moderation.cq_period, owner_.device.GetProfile().max_cq_period)
      .map([&] {
        owner_.device.Used().Reach(&Profile::max_cq_period, moderation.cq_period);
        moderation_ = moderation;
      });
}

Result<> CompletionQueue::Resize(uint32_t entries, RingBacking& place) {
  if (auto able = owner_.device.Use(Capability::kResizeCq); !able) return able;
  if (auto allowed = CheckSize(entries, owner_.device.GetProfile()); !allowed) return allowed;
  const std::lock_guard lock(mutex_);
  if (Waiting() > entries)
    return Refuse(EINVAL, "it holds {} completions, more than cqe {}", Waiting(), entries);
  auto storage = Allocate(entries, owner_.device.GetProfile(), place);
  if (!storage) return Pass(storage);
  FreeSlotsOfPolled();
  DropRemoved();
  ring_.MoveTo(storage->completions.Ring());
  origins_.MoveTo(storage->origins.Ring());
  parts_.storage = std::move(*storage);
  if (checks_) checks_->Resize(IsMapped() ? Capacity() : entries);
  owner_.device.Used().Reach(&Profile::max_cqe, entries);
  listing.Update(Record());
  return {};
}

}  // namespace urxe::verbs
