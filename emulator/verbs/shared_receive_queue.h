#pragma once

#include <memory>
#include <span>

#include "emulator/check/receives.h"
#include "emulator/transport/host.h"
#include "emulator/verbs/completion_queue.h"
#include "emulator/verbs/domains.h"
#include "emulator/verbs/xrc_domain.h"

namespace urxe::verbs {

// Unless a method says otherwise, its caller holds the process's lock.
class SharedReceiveQueue final : public Object,
                                 public kabi::SrqCookie,
                                 public transport::SharedQueue {
 public:
  static constexpr ObjectKind kKind = ObjectKind::kSrq;

  struct Parts {
    process::Quota::Share share;
    std::shared_ptr<ProtectionDomain> domain;
    // Both are null unless it is of XRC.
    std::shared_ptr<XrcdHandle> xrc;
    std::shared_ptr<CompletionQueue> cq;
    RingMemory memory;
    uint32_t max_wr;  // As granted.
    uint32_t max_sge;
    uint32_t asked_wr;
    std::unique_ptr<XrcEntrance> entrance;  // Null unless its domain is shared.
  };

  static Result<> CheckSize(uint32_t max_wr, const Profile& profile);

  SharedReceiveQueue(DeviceRef owner, Parts parts, std::shared_ptr<process::EventQueue> events,
                     uint64_t user_handle);
  ~SharedReceiveQueue() override;

  uint32_t Number() const { return number_; }
  bool IsIn(const XrcDomain& domain) const {
    return parts_.xrc && parts_.xrc->domain.get() == &domain;
  }
  // Null unless it is of XRC.
  CompletionQueue* Cq() const { return parts_.cq.get(); }
  mminfo Location() const { return parts_.memory.Location(); }
  const process::EventQueue::Source& Events() { return events_.FinalCounts(); }
  // Null unless the run is checked.
  check::Receives* Checks() const { return checks_.get(); }

  ib_uverbs_query_srq_resp Query() const {
    return {checks_ ? checks_->Limits().Sizes().requests : MaxWr(), parts_.max_sge, limit_};
  }
  // What ibv_query_srq says, which may be more than it holds.
  ib_uverbs_query_srq_resp Reported() const;
  Result<> Modify(const ib_uverbs_modify_srq& request, RingBacking& place);
  // For our provider. Takes its home's lock itself.
  kabi::Posted Post(std::span<const kabi::ReceiveRequest> requests, kabi::ListPart part);
  QueueSlots& Slots() { return slots_; }
  // As in QueuePair.
  void Follow(std::unique_ptr<ProgramQueues> program) { program_ = std::move(program); }
  Result<> FeedReceive(const kabi::ReceiveRequest& request);

  memory::Domain Domain() const override { return parts_.domain->Identity(); }
  bool Take(transport::ReceiveWqe& wqe) override;

  process::Home home;

 private:
  bool IsMapped() const { return Location().size != 0; }
  uint32_t MaxWr() const { return queue_.Capacity(); }

  DeviceRef owner_;
  Parts parts_;
  process::AsyncSource events_;
  transport::ReceiveQueue queue_;
  QueueSlots slots_{"SRQ"};
  uint32_t number_;
  uint32_t limit_ = 0;  // 0 while it is not armed.
  std::unique_ptr<check::Receives> checks_;
  std::unique_ptr<ProgramQueues> program_;
};

}  // namespace urxe::verbs
