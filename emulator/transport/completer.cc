#include "emulator/transport/completer.h"

#include <algorithm>
#include <chrono>
#include <span>
#include <utility>

#include "emulator/transport/request.h"

namespace urxe::transport {

using kabi::WcStatus;
using wire::AckKind;
using wire::Operation;

// One missed echo does not prove that a peer is gone: it may have been stopped before it answered.
// The next echo would then show as a backlog.
constexpr int kMostEchoesMissed = 2;

bool Completer::Expects(const wire::Packet& train) const {
  const Sequence next = flight_.Unanswered();
  return flight_.AwaitsAnswer() && train.psn == wire::Psn(next) &&
         next + train.count < flight_.Oldest()->EndOfPiece(next);
}

void Completer::OnResponse(const wire::Packet& response, Time now) {
  if (!flight_.AwaitsAnswer()) return;
  const int32_t ahead = response.psn - wire::Psn(flight_.Unanswered());
  const bool acknowledge = response.opcode->operation == Operation::kAcknowledge;
  const bool positive = response.syndrome.kind == AckKind::kAck;
  if (ahead < 0) {
    // A responder that is still writing a FLUSH to disk answers retries with its last ACK.
    const bool flushing = flight_.Oldest()->wqe.operation->Is(Operation::kFlush);
    if (ahead == -1 && acknowledge && positive && flushing) timer_.Start(now);
    return;
  }
  const Sequence sequence = flight_.Unanswered() + ahead;
  if (sequence >= flight_.Unsent()) return;

  if (acknowledge && positive) return OnAck(sequence, now);
  if (!AcknowledgeBefore(sequence, now)) {
    if (!gone_back_) qp_.diagnostics.Count(Counter::kImpliedNaks);
    return GoBack(now);
  }
  if (acknowledge) return OnNak(response.syndrome, now);
  OnAnswer(response, now);
}

void Completer::OnAck(Sequence sequence, Time now) {
  if (!AcknowledgeBefore(sequence + 1, now) && flight_.Unanswered() >= recovered_at_) GoBack(now);
}

void Completer::OnNak(wire::Syndrome syndrome, Time now) {
  const auto refused = [&](WcStatus status, std::string_view how) {
    Fail({status, fmt::format("{} {}; --explain on its side says why", PeerName(), how),
          /*peer_has_cause=*/true});
  };
  if (syndrome.kind == AckKind::kNotReady) {
    if (timer_.WaitingForReceiver()) return;  // The answer to a retry sent meanwhile.
    qp_.diagnostics.Count(Counter::kRnrNaksReceived);
    flight_.Rewind();
    holding_ = true;
    if (timer_.WaitForReceiver(now, syndrome.detail)) return;
    qp_.diagnostics.Count(Counter::kRnrRetriesExceeded);
    return Fail({WcStatus::kRnrRetryExceeded,
                 fmt::format("{} has no receive posted, and rnr_retry {} is used up", PeerName(),
                             qp_.attributes.rnr_retry)});
  }
  if (syndrome.kind == AckKind::kNak) {
    switch (static_cast<wire::Nak>(syndrome.detail)) {
      case wire::Nak::kSequence:
        qp_.diagnostics.Count(Counter::kSequenceNaksReceived);
        return GoBack(now);
      case wire::Nak::kInvalidRequest:
        qp_.diagnostics.Count(Counter::kInvalidRequestNaksReceived);
        return refused(WcStatus::kRemoteInvalidRequest, "found the request invalid");
      case wire::Nak::kAccess:
        qp_.diagnostics.Count(Counter::kAccessNaksReceived);
        return refused(WcStatus::kRemoteAccessError, "denied the access");
      case wire::Nak::kOperation:
        return refused(WcStatus::kRemoteOperationError, "could not carry it out");
    }
  }
  Fail({WcStatus::kBadResponse, fmt::format("{} sent a reserved NAK code", PeerName())});
}

void Completer::OnAnswer(const wire::Packet& response, Time now) {
  if (const auto failure = Deliver(*flight_.Oldest(), response)) return Fail(*failure);
  Advance(flight_.Unanswered() + response.count, now);
}

std::optional<Failure> Completer::Deliver(const Work& work, const wire::Packet& response) const {
  const OperationInfo& operation = *work.wqe.operation;
  const uint64_t offset = (flight_.Unanswered() - work.first) * qp_.attributes.Mtu();
  const size_t expected_size =
      operation.Is(Operation::kRead)
          ? std::min<uint64_t>(work.wqe.length - offset, qp_.attributes.Mtu())
          : 0;
  if (operation.CarriesData() || response.opcode->operation != operation.response ||
      response.syndrome.kind != AckKind::kAck) {
    return Failure{WcStatus::kBadResponse,
                   fmt::format("{} answered with {}", PeerName(), response.opcode->name)};
  }
  if (response.PayloadOfEach() != expected_size) {
    return Failure{WcStatus::kBadResponse,
                   fmt::format("{} answered with {} bytes instead of {}; do the path MTUs agree?",
                               PeerName(), response.PayloadOfEach(), expected_size)};
  }
  const wire::Bytes bytes =
      operation.IsAtomic() ? std::as_bytes(std::span(&response.original, 1)) : response.payload;
  auto scattered = qp_.Scatter(qp_.BufferOf(work.wqe), {operation.on_wire, offset, bytes,
                                                        offset + bytes.size() >= work.wqe.length});
  if (!scattered) return Failure{WcStatus::kLocalProtectionError, std::move(scattered.error())};
  return std::nullopt;
}

// A response acknowledges all that was sent before it. False if that includes a request whose
// own response is missing, and so was lost.
bool Completer::AcknowledgeBefore(Sequence end, Time now) {
  while (flight_.Unanswered() < end) {
    const Work& work = *flight_.Oldest();
    if (!work.wqe.operation->CarriesData()) return false;
    Advance(std::min(end, work.End()), now);
  }
  return true;
}

void Completer::Advance(Sequence end, Time now) {
  const Work& work = *flight_.Oldest();
  peer_.OnDelivered((end - flight_.Unanswered()) * work.packet_cost);
  if (end == work.End()) qp_.CompleteSend(work.wqe);
  flight_.Answered(end);

  holding_ = gone_back_ = false;
  echoes_missed_ = 0;
  timer_.ForgetRnrRetries();
  if (flight_.AwaitsAnswer()) {
    timer_.Start(now);
  } else {
    timer_.Stop();
  }
}

void Completer::GoBack(Time now) {
  if (holding_ || std::exchange(gone_back_, true) || !timer_.Retry(now)) return;
  qp_.diagnostics.Count(Counter::kRetries);
  recovered_at_ = flight_.Unsent();
  flight_.Rewind();
  peer_.OnLoss();
}

void Completer::SendOldestAgain() {
  if (!std::exchange(holding_, true)) peer_.OnLoss();
  recovered_at_ = flight_.Unsent();
  requester_.SendOldest();
}

void Completer::Inquire(Time now) {
  if (flight_.Next() == flight_.Unanswered()) {
    // The requester has rewound and still waits for its turn, so this try has not begun.
    timer_.Restart(now);
    return SendOldestAgain();
  }
  if (!qp_.attributes.peer_on_fabric) {
    // Silence is the only sign that a peer wants the other ICRC on a FLUSH, so each try has both.
    if (timer_.IsSilent() || !requester_.SwitchIcrc()) return OnSilence(now);
    timer_.ConfirmSilence();
    return SendOldestAgain();
  }
  const wire::Echo echo{.destination = qp_.attributes.peer_qpn,
                        .source = qp_.qpn,
                        .token = timer_.Try(),
                        .via = SharedSrqOf(qp_, flight_.Oldest()->wqe)};
  // A firewall or a port that is down stops echoes too.
  if (timer_.IsOverdue()) echoes_missed_ = qp_.network.HasBacklog(echo) ? 0 : echoes_missed_ + 1;
  qp_.network.SendEcho(echo);
  if (echoes_missed_ >= kMostEchoesMissed) OnSilence(now);
}

void Completer::OnEcho(const wire::Echo& answer, Time now) {
  echoes_missed_ = 0;
  if (answer.token != timer_.Try() || !timer_.IsRunning()) return;
  peer_.overflows.there = answer.overflows;
  if (answer.state == wire::Echo::State::kBusy) return timer_.Restart(now);
  // An absent QP would not have answered, so an overflow is no excuse.
  if (answer.state == wire::Echo::State::kAbsent) return ConfirmSilence();
  OnSilence(now);
}

void Completer::OnSilence(Time now) {
  if (qp_.attributes.peer_on_fabric) peer_.overflows.here = qp_.network.Overflows();
  if (std::exchange(overflows_before_, peer_.overflows) != peer_.overflows) {
    // A real fabric has flow control, and would have lost nothing. So this costs no retry.
    qp_.diagnostics.Count(Counter::kRetries);
    timer_.Start(now);
    return SendOldestAgain();
  }
  ConfirmSilence();
}

void Completer::ConfirmSilence() {
  timer_.ConfirmSilence();
  silent_up_to_ = flight_.Next();
}

// Hardware goes on sending while it gets no answer, and the next packet may bring a NAK or an ACK.
size_t Completer::Allowance(size_t payload_bytes) const {
  if (holding_) return 0;
  if (!timer_.IsSilent()) return payload_bytes;
  return flight_.Next() == silent_up_to_ ? 1 : 0;
}

void Completer::OnTimer(Time now) {
  switch (timer_.Advance(now)) {
    case RetryTimer::Due::kNothing:
      return;
    case RetryTimer::Due::kResumption:
      return requester_.SendOldest();
    case RetryTimer::Due::kInquiry:
      return Inquire(now);
    case RetryTimer::Due::kRetry:
      qp_.diagnostics.Count(Counter::kTimeouts);
      qp_.diagnostics.Count(Counter::kRetries);
      return SendOldestAgain();
    case RetryTimer::Due::kGivingUp:
      qp_.diagnostics.Count(Counter::kRetriesExceeded);
      return Fail({WcStatus::kRetryExceeded,
                   fmt::format("no answer from {} in {} tries of {:.4g} ms; {}", PeerName(),
                               qp_.attributes.retry_count + 1,
                               std::chrono::duration<double, std::milli>(timer_.Timeout()).count(),
                               WhySilent())});
  }
}

std::string Completer::WhySilent() const {
  const Attributes& attributes = qp_.attributes;
  if (attributes.active_mtu != 0 && attributes.path_mtu > attributes.active_mtu) {
    return fmt::format(
        "its path MTU of {} is above the port's active MTU of {}, so full packets are lost",
        attributes.Mtu(), 128U << attributes.active_mtu);
  }
  return fmt::format(
      "packets are being lost, or it is not in RTR or RTS, connected to this QP, and expecting PSN "
      "{:#x}",
      wire::Psn(flight_.Unanswered()).Value());
}

void Completer::Settle(Time now) {
  if (qp_.Failed()) return;
  if (const Work* work = flight_.Oldest(); work != nullptr && work->failure)
    return Fail(*work->failure);
  if (flight_.AwaitsAnswer() && !timer_.IsRunning()) {
    timer_.Start(now);
    overflows_before_ = peer_.overflows;
  }
  if (timer_.IsSilent() && !holding_ && flight_.Next() != silent_up_to_) timer_.InquireAgain(now);
}

void Completer::Fail(const Failure& failure) { qp_.FailSend(flight_.Oldest()->wqe, failure); }

std::string Completer::PeerName() const {
  return fmt::format("qp {:#x} at {}", Value(qp_.attributes.peer_qpn),
                     qp_.attributes.route.destination.Text());
}

}  // namespace urxe::transport
