#include "emulator/check/qp_checks.h"

#include <fmt/format.h>

#include "emulator/check/checker.h"

namespace urxe::check {
namespace {

std::string_view NameOrUnknown(const OperationInfo* operation) {
  return operation != nullptr ? NameOf(*operation) : "a request";
}

uint64_t FirstAddress(std::span<const rxe_sge> sges) {
  return sges.empty() ? 0 : sges.front().addr;
}

}  // namespace

QpChecks::QpChecks(Parts parts)
    : parts_(std::move(parts)),
      send_limits_(QueueLimits::Queue::kSend,
                   {Asked().max_send_wr, Asked().max_send_sge, Asked().max_inline_data}),
      receives_({qp_.keys, qp_.domain}, qp_.qpn, {Asked().max_recv_wr, Asked().max_recv_sge}) {
  qp_.observer = this;
  qp_.send_queue.ReleaseUpTo(0);
}

QpChecks::~QpChecks() {
  qp_.observer = nullptr;
  Clear();
}

void QpChecks::Clear() {
  TheChecker().holds.Forget(*this);
  sends_.Clear();
  send_limits_.OnReset();
  receives_.Clear();
  taken_.clear();
  // Some of their completions will never be polled.
  for (CqChecks* cq : {parts_.send_cq, parts_.receive_cq}) {
    if (cq != nullptr) cq->LiftAll();
  }
}

void QpChecks::OnSendsPosted(const Posted& posted) {
  const transport::SendQueue& queue = qp_.send_queue;
  const uint32_t first = queue.Size() - posted.count;
  const StackId here = Here();
  bool worth_holding = qp_.type == kabi::QpType::kUd;
  uint64_t serial = 0;
  for (uint32_t i = 0; i < posted.count; ++i) {
    const transport::SendWqe wqe = queue.Peek(first + i);
    const Request request{NameOrUnknown(wqe.operation), qp_.qpn, wqe.wr_id, here};
    const size_t inline_bytes =
        wqe.operation != nullptr && wqe.operation->CarriesData() ? wqe.inline_data.size() : 0;
    const std::span inlined = inline_bytes != 0 && !posted.requests.empty()
                                  ? std::span(posted.requests[i].sges, posted.requests[i].num_sge)
                                  : std::span<const rxe_sge>();
    const bool signalled = qp_.Signals(wqe.flags);

    sends_.OnPosted(wqe, request, inlined);
    send_limits_.OnPosted({request, FirstAddress(inlined.empty() ? wqe.sges : inlined),
                           wqe.sges.size(), inline_bytes, signalled},
                          posted.slots - (posted.count - 1 - i));
    if (signalled) parts_.send_cq->OnSignalledSend(request, posted.completions);
    if (wqe.operation != nullptr) connection_.OnPosted(wqe, request, sends_.Reads());
    if (const uint32_t ah = wqe.datagram.address_handle; ah != 0 && !qp_.network.RouteOf(ah))
      TheChecker().OnUnknownAh(qp_.keys, ah, request);
    worth_holding = worth_holding || !wqe.sges.empty();
    serial = wqe.serial;
  }
  // Only the thread that has posted can be waited for.
  if (queue.Released() < first || (worth_holding && !OutsideCall::Now())) {
    TheChecker().holds.Add(*this, serial + 1 - posted.count, serial, here, posted.now,
                           posted.prompt);
  } else {
    qp_.send_queue.ReleaseUpTo(serial);
  }
}

void QpChecks::OnSendRefused(const OperationInfo* operation, uint64_t wr_id,
                             std::span<const rxe_sge> sges) {
  send_limits_.OnRefused({{NameOrUnknown(operation), qp_.qpn, wr_id, Here()}, FirstAddress(sges)});
}

void QpChecks::OnMalformed(std::string_view message) {
  Report(Kind::kMalformedWqe, {{Role::kPosted, Here()}, send_limits_.Created()},
         fmt::format("{} (qp {:#x})", message, Value(qp_.qpn)));
}

void QpChecks::Release(uint64_t serial) {
  if (serial <= qp_.send_queue.LastReleased()) return;
  qp_.send_queue.ReleaseUpTo(serial);
  parts_.run();
}

void QpChecks::ReleaseAll() {
  const transport::SendQueue& queue = qp_.send_queue;
  if (queue.Released() < queue.Size()) Release(queue.Peek(queue.Size() - 1).serial);
}

void QpChecks::OnSendCompleted(const ib_uverbs_wc& completion) {
  // A request that --fault fails is never sent.
  const std::optional<Request>& request = sends_.LastSent();
  if (kabi::WcStatus{completion.status} != kabi::WcStatus::kRnrRetryExceeded || !request) return;
  Report(
      Kind::kNoReceive, {request->Posted(), connection_.Connected()},
      fmt::format("{} found no receive at qp {:#x}, and rnr_retry {} ran out ({})", request->name,
                  Value(qp_.attributes.peer_qpn), qp_.attributes.rnr_retry, request->Label()));
}

Receives& QpChecks::ReceivesFor(uint32_t xrc_srq) {
  Receives* shared = parts_.shared_receives(xrc_srq);
  return shared != nullptr ? *shared : receives_;
}

void QpChecks::OnReceiveTaken(const transport::ReceiveWqe& wqe, uint32_t xrc_srq) {
  taken_.push_back(ReceivesFor(xrc_srq).Take(wqe));
}

void QpChecks::OnReceiveCompleted(const ib_uverbs_wc& completion, CqChecks* cq) {
  if (taken_.empty()) return receives_.OnFlushed(*cq);
  if (cq != nullptr) taken_.front().OnCompleted(kabi::WcStatus{completion.status}, *cq);
  taken_.pop_front();
}

void QpChecks::OnRequest(const wire::Packet& packet) {
  const wire::Opcode& opcode = *packet.opcode;
  if (opcode.operation == wire::Operation::kWrite && opcode.Has(wire::kImmediate))
    ReceivesFor(packet.xrc_srq).OnWriteWithImmediate();
  if (!opcode.Has(wire::kAtomicEth) && !opcode.Has(wire::kReth)) return;
  const rxe_sge target{packet.address, opcode.Has(wire::kReth) ? packet.length : kAtomicSize,
                       packet.rkey};
  const Request request{NameOf(urxe::InfoOf(opcode)), qp_.attributes.peer_qpn, std::nullopt,
                        connection_.PeerPosted(packet.rkey)};
  Registrations& registrations = TheChecker().registrations;
  if (const memory::Key key{packet.rkey}; qp_.keys.TypeOfWindow(key)) {
    const auto bytes =
        qp_.keys.Resolve(key, {qp_.domain, Value(qp_.qpn)}, 0, target.addr, target.length);
    if (bytes && target.length != 0) registrations.CheckMemory(*bytes, StackId::kUnknown, request);
    return;
  }
  // On XRC it is the SRQ's PD that counts.
  const bool xrc = qp_.type == kabi::QpType::kXrcReceive;
  registrations.Check({qp_.keys, xrc ? std::nullopt : std::optional(qp_.domain)},
                      Registrations::Side::kRemote, target, request);
}

void QpChecks::OnModified(const ib_uverbs_modify_qp& request, run::QpId peer) {
  if (qp_.attributes.state == kabi::QpState::kReset) Clear();
  connection_.OnModified(request, peer);
}

}  // namespace urxe::check
