// Posting work to a QP.

#include "emulator/os/thread.h"
#include "emulator/profile/names.h"
#include "emulator/verbs/posting.h"
#include "emulator/verbs/queue_pair.h"

namespace urxe::verbs {

using kabi::QpState;

Result<> QueuePair::CheckCanPost() const {
  if (moved_to_error_) {
    if (owner_.device.GetProfile().quirks.no_posting_in_error)
      return Refuse(EINVAL, "the QP has been moved to ERR, where the device takes no requests");
    owner_.device.Used().Defy(&Quirks::no_posting_in_error);
  }
  return CheckOwned();
}

Result<> QueuePair::CheckCanSend(kabi::PostApi api) const {
  if (State() < QpState::kRts) {
    // Until then, libmlx5's send queue has no room.
    const bool full = api == kabi::PostApi::kPostSend && endpoint_.profile.quirks.mlx5_posting;
    return Refuse(full ? ENOMEM : EINVAL, "the QP is in {}, not yet in RTS", Name(State()));
  }
  return CheckCanPost();
}

Result<> QueuePair::CheckCanReceive() const {
  if (endpoint_.shares_receives) return Refuse(EINVAL, "the QP takes its receives from an SRQ");
  if (parts_.type == kabi::QpType::kXrcSend) return Refuse(EINVAL, "the QP has no receive queue");
  if (State() == QpState::kReset) return Refuse(EINVAL, "the QP is in RESET");
  return CheckCanPost();
}

Result<> QueuePair::CheckSendRoom(size_t requests) {
  return send_slots_.CheckRoom(requests, Announced().max_send_wr, endpoint_.send_queue.Size(),
                               owner_.device);
}

// Where a request's end frees its slot, a program need not poll to make room. A device would by now
// have seen the ACKs that wait here for the next poll.
void QueuePair::MakeSendRoom(size_t requests) {
  if (UnfinishedSends() + requests > Announced().max_send_wr &&
      !endpoint_.profile.quirks.slots_freed_at_poll && engine_ != nullptr)
    engine_->CatchUp();
}

Result<> QueuePair::RingDoorbell() {
  if (auto owned = CheckOwned(); !owned) return owned;
  if (auto ready = CheckCanSend(kabi::PostApi::kBuilder); !ready) {
    // The caller is told that they failed, so they must not be sent later.
    endpoint_.send_queue.Clear();
    return ready;
  }
  // The provider has counted only the requests that have not ended.
  const uint32_t offered = endpoint_.send_queue.Offered();
  if (offered != 0) {
    const auto& cq = parts_.relations.send_cq;
    if (cq && !send_slots_.HasRoom(offered, Capacities().max_send_wr)) cq->NoticePolls(send_chain_);
    if (auto room = CheckSendRoom(offered); !room) {
      // A refusal cannot say which request it means. Of a list, or beside another thread's, it
      // would take back some that the program holds for posted.
      if (offered == 1 && ProgramHasOneThread()) {
        if (checks_) {
          const transport::SendWqe wqe = endpoint_.send_queue.Peek(endpoint_.send_queue.Size());
          checks_->OnSendRefused(wqe.operation, wqe.wr_id, wqe.sges);
        }
        endpoint_.send_queue.RefuseOffered();
        return room;
      }
      owner_.device.Remark(Number(), "hardware would refuse this post: " + room.error().cause);
      owner_.device.Used().Defy(&Quirks::slots_freed_at_poll);
    }
    send_slots_.Take(offered);
    endpoint_.send_queue.Admit(offered);
    if (checks_) CheckPosted(offered, {});
  }
  Run();
  // The provider refuses the next post by itself, without a call.
  MakeSendRoom(offered);
  return {};
}

kabi::Posted QueuePair::PostSend(std::span<const kabi::SendRequest> requests, kabi::PostApi api,
                                 kabi::ListPart part) {
  const process::ProcessLock::HeldShard held(owner_.process.Lock(), shard_);
  MakeSendRoom(requests.size());
  uint32_t pushed = 0;
  const Result<> all = CheckNoFault(run::Verb::kPostSend, part, owner_.device)
                           .and_then([&] { return CheckCanSend(api); })
                           .and_then([&] { return PushSends(requests, api, pushed); });
  if (pushed > 0) Run();
  if (all) return {0, pushed};
  owner_.device.Explain(
      Number(), api == kabi::PostApi::kBuilder ? run::Verb::kWrComplete : run::Verb::kPostSend,
      all.error());
  return {all.error().error, pushed};
}

Result<> QueuePair::PushSends(std::span<const kabi::SendRequest> requests, kabi::PostApi api,
                              uint32_t& pushed) {
  Result<> verdict;
  size_t acceptable = 0;
  for (; acceptable < requests.size(); ++acceptable) {
    verdict = CheckSend(requests[acceptable], api, endpoint_, Capacities()).and_then([&] {
      return CheckSendRoom(acceptable + 1);
    });
    if (!verdict) break;
  }
  if (!verdict && api == kabi::PostApi::kBuilder) acceptable = 0;
  for (; pushed < acceptable && PushSend(requests[pushed], api, endpoint_); ++pushed)
    send_slots_.Take(1);
  if (checks_ && pushed > 0) CheckPosted(pushed, requests);
  if (pushed < acceptable) return Refuse(EFAULT, "the inline data cannot be read");
  if (checks_ && !verdict && verdict.error().error == ENOMEM) {
    const kabi::SendRequest& refused = requests[pushed];
    checks_->OnSendRefused(FindOperation(refused.opcode), refused.wr_id,
                           {refused.sges, refused.sges != nullptr ? refused.num_sge : 0});
  }
  return verdict;
}

void QueuePair::CheckPosted(uint32_t count, std::span<const kabi::SendRequest> requests) {
  checks_->OnSendsPosted({count, requests, program_ ? count : send_slots_.InUse(),
                          parts_.relations.send_cq->Waiting(), engine_->Now(),
                          !engine_->IsOnStandby()});
}

kabi::Posted QueuePair::PostReceive(std::span<const kabi::ReceiveRequest> requests,
                                    kabi::ListPart part) {
  const process::ProcessLock::HeldShard held(owner_.process.Lock(), shard_);
  uint32_t pushed = 0;
  const Result<> all =
      CheckNoFault(run::Verb::kPostRecv, part, owner_.device)
          .and_then([&] { return CheckCanReceive(); })
          .and_then([&] {
            return PushReceives(requests, endpoint_.receive_queue, receive_slots_,
                                checks_ ? &checks_->OwnReceives() : nullptr, owner_.device, pushed);
          });
  if (pushed > 0 && endpoint_.Failed()) Run();
  if (all) return {0, pushed};
  owner_.device.Explain(Number(), run::Verb::kPostRecv, all.error());
  return {all.error().error, pushed};
}

void QueuePair::FeedSend(uint64_t wr_id, Result<kabi::SendRequest> request) {
  const Result<> valid = request.and_then([&](kabi::SendRequest& decoded) {
    decoded.wr_id = wr_id;
    const OperationInfo& operation = *FindOperation(decoded.opcode);
    if (!operation.RunsOn(Type()))
      return Result<>(Refuse(EINVAL, "{} QPs have no opcode {}", Name(Type()), operation.name));
    return CheckSend(decoded, kabi::PostApi::kPostSend, endpoint_, Capacities());
  });
  send_slots_.Take(1);
  if (valid && endpoint_.send_queue.Push(*request)) return;
  endpoint_.send_queue.PushUnknown(wr_id);
  if (valid || endpoint_.Failed()) return;
  const std::string message =
      fmt::format("WQE {} is malformed: {}", static_cast<uint16_t>(wr_id), valid.error().cause);
  owner_.device.Explain(Number(), message);
  if (checks_) checks_->OnMalformed(message);
}

void QueuePair::StartFed(uint32_t count) {
  if (checks_ && count > 0) CheckPosted(count, {});
  Run();
}

Result<> QueuePair::FeedReceive(const kabi::ReceiveRequest& request) {
  uint32_t pushed = 0;
  // It was posted some time ago, so the checker judges it only if a message takes it.
  return PushReceives({&request, 1}, endpoint_.receive_queue, receive_slots_,
                      /*checks=*/nullptr, owner_.device, pushed);
}

void QueuePair::CompleteAtOnce(uint64_t wr_id) {
  Complete(*parts_.relations.send_cq, {.wr_id = wr_id}, {&send_slots_, &send_chain_, 0},
           /*solicited=*/false);
}

}  // namespace urxe::verbs
