// Posting work to a QP.

#include "emulator/device/posting.h"
#include "emulator/device/queue_pair.h"
#include "emulator/profile/names.h"

namespace urxe::device {

using kabi::QpState;

Result<> QueuePair::CheckCanSend() const {
  if (State() < QpState::kRts)
    return Refuse(EINVAL, "the QP is in {}, not yet in RTS", Name(State()));
  return CheckOwned();
}

Result<> QueuePair::CheckCanReceive() const {
  if (endpoint_.shares_receives) return Refuse(EINVAL, "the QP takes its receives from an SRQ");
  if (parts_.type == kabi::QpType::kXrcSend) return Refuse(EINVAL, "the QP has no receive queue");
  if (State() == QpState::kReset) return Refuse(EINVAL, "the QP is in RESET");
  return CheckOwned();
}

Result<> QueuePair::RingDoorbell() {
  if (auto owned = CheckOwned(); !owned) return owned;
  if (auto ready = CheckCanSend(); !ready) {
    // The caller is told that they failed, so they must not be sent later.
    endpoint_.send_queue.Clear();
    return ready;
  }
  Run();
  return {};
}

kabi::Posted QueuePair::PostSend(std::span<const kabi::SendRequest> requests, kabi::PostApi api) {
  const ProcessLock::Held held(owner_.process.Lock());
  uint32_t pushed = 0;
  const Result<> all = owner_.device.CheckNoFault("ibv_post_send")
                           .and_then([&] { return CheckCanSend(); })
                           .and_then([&] { return PushSends(requests, api, pushed); });
  if (pushed > 0) Run();
  if (all) return {0, pushed};
  owner_.device.Explain(
      Number(), api == kabi::PostApi::kBuilder ? "ibv_wr_complete" : "ibv_post_send", all.error());
  return {all.error().error, pushed};
}

// `ahead` requests of the same call come before it.
Result<> QueuePair::CheckNext(const kabi::SendRequest& request, kabi::PostApi api,
                              size_t ahead) const {
  if (auto valid = CheckSend(request, api, parts_.type, Capacities(), owner_.device); !valid)
    return valid;
  const uint32_t places = Capacities().max_send_wr;
  const size_t taken = endpoint_.send_queue.Size() + ahead;
  if (taken >= places) return Refuse(ENOMEM, "the send queue is full: max_send_wr is {}", places);
  if (taken + endpoint_.attributes.unreported_sends < places) return {};
  if (owner_.device.Abilities().quirks.slots_freed_at_poll) {
    return Refuse(ENOMEM,
                  "the send queue is full: max_send_wr is {}, and unsignalled requests keep their "
                  "places until a later one completes",
                  places);
  }
  owner_.device.Used().Defy(&Quirks::slots_freed_at_poll);
  return {};
}

Result<> QueuePair::PushSends(std::span<const kabi::SendRequest> requests, kabi::PostApi api,
                              uint32_t& pushed) {
  Result<> verdict;
  size_t acceptable = 0;
  while (acceptable < requests.size() &&
         (verdict = CheckNext(requests[acceptable], api, acceptable)))
    ++acceptable;
  if (!verdict && api == kabi::PostApi::kBuilder) return verdict;
  for (const kabi::SendRequest& request : requests.first(acceptable)) {
    if (!endpoint_.send_queue.Push(request))
      return Refuse(EFAULT, "the inline data cannot be read");
    ++pushed;
  }
  return verdict;
}

kabi::Posted QueuePair::PostReceive(std::span<const kabi::ReceiveRequest> requests) {
  const ProcessLock::Held held(owner_.process.Lock());
  uint32_t pushed = 0;
  const Result<> all = owner_.device.CheckNoFault("ibv_post_recv")
                           .and_then([&] { return CheckCanReceive(); })
                           .and_then([&] {
                             return PushReceives(requests, endpoint_.receive_queue,
                                                 Capacities().max_recv_wr, pushed);
                           });
  if (pushed > 0 && endpoint_.Failed()) Run();
  if (all) return {0, pushed};
  owner_.device.Explain(Number(), "ibv_post_recv", all.error());
  return {all.error().error, pushed};
}

}  // namespace urxe::device
