#include "emulator/verbs/shared_receive_queue.h"

#include "emulator/verbs/posting.h"

namespace urxe::verbs {

Result<> SharedReceiveQueue::CheckSize(uint32_t max_wr, const Profile& profile) {
  if ((max_wr == 0 && !profile.quirks.mlx5_wqe_sizing) || max_wr > profile.max_srq_wr) {
    return Refuse(EINVAL, "max_wr {} is not between 1 and max_srq_wr {}", max_wr,
                  profile.max_srq_wr);
  }
  return {};
}

SharedReceiveQueue::SharedReceiveQueue(DeviceRef owner, Parts parts,
                                       std::shared_ptr<process::EventQueue> events,
                                       uint64_t user_handle)
    : owner_(owner),
      parts_(std::move(parts)),
      events_(std::move(events), user_handle),
      queue_(parts_.memory.Ring().Holding(parts_.max_wr), parts_.max_sge,
             owner.device.GetProfile().quirks.needs_receive_sge),
      number_(parts_.entrance ? owner.device.shared_queues.AddAs(this, parts_.entrance->Number())
                              : owner.device.shared_queues.Add(this)) {
  if (check::Checker::OfProcess() == nullptr) return;
  checks_ = std::make_unique<check::Receives>(
      check::Registrations::User{owner.device.keys, parts_.domain->Identity()}, wire::Qpn{},
      check::QueueLimits::Asked{IsMapped() ? MaxWr() : parts_.asked_wr, parts_.max_sge});
}

SharedReceiveQueue::~SharedReceiveQueue() {
  if (parts_.cq) parts_.cq->Forget(slots_);
  owner_.device.shared_queues.Remove(number_);
}

ib_uverbs_query_srq_resp SharedReceiveQueue::Reported() const {
  const Profile& profile = owner_.device.GetProfile();
  ib_uverbs_query_srq_resp reported = Query();
  // libmlx5 asks the kernel for as many again, and keeps those for page faults.
  if (profile.quirks.mlx5_wqe_sizing && !program_ && MaxWr() != 0 &&
      2 * MaxWr() + 1 <= profile.max_srq_wr)
    reported.max_wr = 2 * MaxWr() + 1;
  return reported;
}

Result<> SharedReceiveQueue::Modify(const ib_uverbs_modify_srq& request, RingBacking& place) {
  if (const uint32_t unknown = request.attr_mask & ~(kabi::kSrqMaxWr | kabi::kSrqLimit)) {
    return Refuse(EINVAL, "{:#x} is no attribute of an SRQ", unknown);
  }
  const bool resizes = (request.attr_mask & kabi::kSrqMaxWr) != 0;
  if (auto able = resizes ? owner_.device.Use(Capability::kSrqResize) : Result<>(); !able)
    return able;
  const uint32_t max_wr = resizes ? request.max_wr : MaxWr();
  const uint32_t limit = (request.attr_mask & kabi::kSrqLimit) != 0 ? request.srq_limit : limit_;
  if (auto allowed = CheckSize(max_wr, owner_.device.GetProfile()); !allowed) return allowed;
  if (limit > max_wr) return Refuse(EINVAL, "srq_limit {} exceeds max_wr {}", limit, max_wr);
  if (resizes) {
    if (queue_.Size() > max_wr)
      return Refuse(EINVAL, "it holds {} receives, more than max_wr {}", queue_.Size(), max_wr);
    const Profile& profile = owner_.device.GetProfile();
    const uint32_t granted = profile.Granted(max_wr, profile.max_srq_wr);
    auto memory =
        RingMemory::Create(transport::ReceiveQueue::ShapeFor(granted, parts_.max_sge), place);
    if (!memory) return Pass(memory);
    queue_.MoveTo(memory->Ring().Holding(granted));
    parts_.max_wr = granted;
    parts_.memory = std::move(*memory);
    if (checks_) checks_->Limits().Resize(IsMapped() ? granted : max_wr);
    owner_.device.Used().Reach(&Profile::max_srq_wr, max_wr);
  }
  limit_ = limit;
  return {};
}

kabi::Posted SharedReceiveQueue::Post(std::span<const kabi::ReceiveRequest> requests,
                                      kabi::ListPart part) {
  const process::ProcessLock::HeldShard held(owner_.process.Lock(), home.shard);
  uint32_t pushed = 0;
  const Result<> all = CheckNoFault(run::Verb::kPostSrqRecv, part, owner_.device).and_then([&] {
    return PushReceives(requests, queue_, slots_, Checks(), owner_.device, pushed);
  });
  if (all) return {0, pushed};
  owner_.device.Explain({}, run::Verb::kPostSrqRecv, all.error());
  return {all.error().error, pushed};
}

Result<> SharedReceiveQueue::FeedReceive(const kabi::ReceiveRequest& request) {
  uint32_t pushed = 0;
  return PushReceives({&request, 1}, queue_, slots_, /*checks=*/nullptr, owner_.device, pushed);
}

bool SharedReceiveQueue::Take(transport::ReceiveWqe& wqe) {
  if (program_) program_->FetchReceives();
  if (!queue_.Take(wqe)) return false;
  if (queue_.Size() < limit_) {
    limit_ = 0;
    events_.Raise(kabi::AsyncEvent::kSrqLimitReached);
  }
  return true;
}

}  // namespace urxe::verbs
