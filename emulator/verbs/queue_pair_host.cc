// A QP between the engine and its transport.
#include "emulator/journal/journal.h"
#include "emulator/transport/connection.h"
#include "emulator/verbs/queue_pair.h"

namespace urxe::verbs {

using transport::Counter;

void QueuePair::OnPacket(const wire::Route& route, const wire::Packet& packet, Time now) {
  if (replica_) Pull();
  if (program_ && !packet.opcode->IsResponse()) program_->FetchReceives();
  if (!transport_ || packet.opcode->Transport() != endpoint_.Service())
    return Count(Counter::kStrayPackets, packet.count);
  if (!network_.Admits(route, packet)) return;
  if (parts_.blocks_own_multicast && route.destination.IsMulticast() && packet.source == Number() &&
      Port().GidIndex(route.source))
    return;
  Count(endpoint_.Failed() ? Counter::kStrayPackets : Counter::kReceivedPackets, packet.count);
  Count(Counter::kReceivedBytes,
        packet.count * packet.opcode->HeaderSize() + packet.payload.size());
  if (checks_ && !endpoint_.Failed() && !packet.opcode->IsResponse() &&
      (!endpoint_.IsReliable() || packet.psn - transport_->ReceivePsn() >= 0))
    checks_->OnRequest(packet);
  transport_->OnPacket(route, packet, now);
}

void QueuePair::OnEcho(const wire::Echo& answer, Time now) {
  // A broker answers for whatever number the request was steered by.
  const bool from_peer =
      answer.source == endpoint_.attributes.peer_qpn || wire::IsSharedSrq(Value(answer.source));
  if (transport_ && from_peer) transport_->OnEcho(answer, now);
}

void QueuePair::OnTimer(Time now) {
  endpoint_.attributes.active_mtu = Port().ActiveMtu(owner_.device.GetProfile());
  if (transport_) transport_->OnTimer(now);
  for (CompletionQueue* cq : {parts_.relations.send_cq.get(), parts_.relations.receive_cq.get()}) {
    if (cq == nullptr) continue;
    cq->OnTimer(now);
    WakeAt(cq->EventDue());
  }
}

void QueuePair::Orphan() {
  engine_ = nullptr;
  endpoint_.reorderer.Forget();
  if (checks_) checks_->Orphan();
  checks_.reset();
}

SharedReceiveQueue* QueuePair::SrqFor(uint32_t xrc_srq) const {
  const Relations& relations = parts_.relations;
  if (!relations.xrc) return relations.srq.get();
  SharedReceiveQueue* named = owner_.device.shared_queues.Find(xrc_srq);
  return named != nullptr && named->IsIn(*relations.xrc) ? named : nullptr;
}

void QueuePair::CompleteSend(ib_uverbs_wc completion, uint32_t requests) {
  if (checks_) checks_->OnSendCompleted(completion);
  const kabi::WcStatus status{completion.status};
  if (status != kabi::WcStatus::kSuccess) Count(Counter::kSendsFailed);
  if (status == kabi::WcStatus::kFlushed) Count(Counter::kSendsFlushed);
  Complete(*parts_.relations.send_cq, completion, {&send_slots_, &send_chain_, requests},
           /*solicited=*/false);
}

void QueuePair::CompleteReceive(ib_uverbs_wc completion, bool solicited, uint32_t xrc_srq) {
  const kabi::WcStatus status{completion.status};
  if (status != kabi::WcStatus::kSuccess) Count(Counter::kReceivesFailed);
  if (status == kabi::WcStatus::kFlushed) Count(Counter::kReceivesFlushed);
  if (status == kabi::WcStatus::kLocalLengthError) Count(Counter::kReceivesTooShort);
  if (Port().infiniband && parts_.type != kabi::QpType::kUd) {
    completion.slid = vector_.dlid;
    completion.sl = vector_.sl;
  }
  SharedReceiveQueue* srq = SrqFor(xrc_srq);
  if (checks_) {
    const CompletionQueue* cq =
        srq != nullptr && srq->Cq() != nullptr ? srq->Cq() : parts_.relations.receive_cq.get();
    checks_->OnReceiveCompleted(completion, cq != nullptr ? cq->Checks() : nullptr);
  }
  if (const auto& cq = parts_.relations.receive_cq)
    return Complete(*cq, completion,
                    {srq != nullptr ? &srq->Slots() : &receive_slots_, &receive_chain_, 1},
                    solicited);
  // An XRC SRQ can be destroyed in the middle of a message.
  if (srq == nullptr) return;
  Complete(*srq->Cq(), completion, {&srq->Slots(), nullptr, 1}, solicited);
  // This QP's timer does not serve that CQ, so its event cannot wait.
  srq->Cq()->OnTimer(kNever);
}

void QueuePair::Complete(CompletionQueue& cq, ib_uverbs_wc completion,
                         const CompletionQueue::Origin& origin, bool solicited) {
  completion.qp_num = Value(Number());
  completion.port_num = Port().number;
  const bool entered = cq.Push(completion, origin, solicited);
  if (cq.EventDue() != kNever) WakeAt(cq.EventDue());
  if (entered || endpoint_.Failed()) return;
  endpoint_.attributes.state = kabi::QpState::kError;
  Explain("moved to ERR (QP_FATAL): its CQ has overrun", Line::kConsequence);
  Raise(kabi::AsyncEvent::kQpFatal);
}

void QueuePair::OnStopped() {
  // More may wait there, and no doorbell will say so.
  if (program_) engine_->Rewatch();
  listing_.Update(Record());
  Push();
}

void QueuePair::Raise(kabi::AsyncEvent event) {
  Push(event);
  Tell(event);
}

void QueuePair::Tell(kabi::AsyncEvent event) {
  for (process::AsyncSource* subscriber : subscribers_) subscriber->Raise(event);
}

std::optional<kabi::WcStatus> QueuePair::InjectedStatus() {
  const std::optional<int> status = owner_.device.Strike(run::FaultType::kCompletion);
  return status ? std::optional(static_cast<kabi::WcStatus>(*status)) : std::nullopt;
}

std::optional<uint64_t> QueuePair::OrderingSeed() {
  const run::Faults& faults = owner_.device.Injected();
  return faults.Ordering() ? std::optional(faults.Seed()) : std::nullopt;
}

transport::MemoryObserver* QueuePair::CurrentObserver() { return journal::Journal::OfProcess(); }

void QueuePair::WakeAt(Time deadline) { engine_->WakeAt(*this, deadline); }

void QueuePair::StartPersisting(memory::DmaRange range) {
  engine_->Persist(range,
                   [qpn = Number(), &engine = *engine_,
                    connection = std::weak_ptr(std::static_pointer_cast<transport::Connection>(
                        transport_))](memory::Persisted result) {
                     const auto alive = connection.lock();
                     if (!alive) return;
                     journal::Journal* journal = journal::Journal::OfProcess();
                     if (journal != nullptr && result == memory::Persisted::kYes)
                       journal->OnPersisted(qpn);
                     alive->OnPersisted(result, engine.Now());
                   });
}

void QueuePair::Count(Counter counter, uint32_t amount) {
  owner_.device.Count(Port(), counter, amount);
}

void QueuePair::Explain(std::string_view line, Line kind) {
  if (kind == Line::kConsequence) return owner_.device.Remark(Number(), line);
  owner_.device.Explain(Number(), line);
}

}  // namespace urxe::verbs
