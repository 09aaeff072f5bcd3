#include "emulator/transport/completer.h"

#include <algorithm>
#include <chrono>
#include <span>

namespace urxe::transport {

using kabi::WcStatus;
using wire::AckKind;
using wire::Operation;

// A peer that is busy with a FLUSH has lost nothing, however lossy the network is.
constexpr Duration kRespiteForDisk = std::chrono::milliseconds(4);

void Completer::OnResponse(const wire::Packet& response, Time now) {
  if (!flight_.AwaitsAnswer()) return;
  const int32_t ahead = response.psn - wire::Psn(flight_.Unanswered());
  const bool acknowledge = response.opcode->operation == Operation::kAcknowledge;
  const bool positive = response.syndrome.kind == AckKind::kAck;
  if (ahead < 0) {
    // A responder that is still writing a FLUSH to disk answers probes with its last ACK.
    const bool flushing = flight_.Oldest()->wqe.verb->operation == Operation::kFlush;
    if (ahead == -1 && acknowledge && positive && flushing) timer_.Start(now + kRespiteForDisk);
    return;
  }
  const Sequence sequence = flight_.Unanswered() + ahead;
  if (sequence >= flight_.Unsent()) return;

  if (acknowledge && positive) return OnAck(sequence, now);
  if (!AcknowledgeBefore(sequence, now)) return GoBack(now);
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
    if (timer_.WaitingForReceiver()) return;  // The answer to a probe sent meanwhile.
    qp_.host.Count(Counter::kRnrNaksReceived);
    flight_.Rewind();
    lap_.reset();
    holding_ = true;
    if (timer_.WaitForReceiver(now, syndrome.detail)) return;
    qp_.host.Count(Counter::kRnrRetriesExceeded);
    return Fail({WcStatus::kRnrRetryExceeded,
                 fmt::format("{} has no receive posted, and rnr_retry {} is used up", PeerName(),
                             qp_.attributes.rnr_retry)});
  }
  if (syndrome.kind == AckKind::kNak) {
    switch (static_cast<wire::Nak>(syndrome.detail)) {
      case wire::Nak::kSequence:
        qp_.host.Count(Counter::kSequenceNaksReceived);
        return GoBack(now);
      case wire::Nak::kInvalidRequest:
        return refused(WcStatus::kRemoteInvalidRequest, "found the request invalid");
      case wire::Nak::kAccess:
        return refused(WcStatus::kRemoteAccessError, "denied the access");
      case wire::Nak::kOperation:
        return refused(WcStatus::kRemoteOperationError, "could not carry it out");
    }
  }
  Fail({WcStatus::kBadResponse, fmt::format("{} sent a reserved NAK code", PeerName())});
}

void Completer::OnAnswer(const wire::Packet& response, Time now) {
  if (const auto failure = Deliver(*flight_.Oldest(), response)) return Fail(*failure);
  Advance(flight_.Unanswered() + 1, now);
}

std::optional<Failure> Completer::Deliver(const Work& work, const wire::Packet& response) const {
  const Verb& verb = *work.wqe.verb;
  const uint64_t offset = (flight_.Unanswered() - work.first) * qp_.attributes.Mtu();
  const Operation expected =
      verb.IsAtomic() ? Operation::kAtomicAcknowledge : Operation::kReadResponse;
  const size_t expected_size =
      verb.operation == Operation::kRead
          ? std::min<uint64_t>(work.wqe.length - offset, qp_.attributes.Mtu())
          : 0;
  if (verb.CarriesData() || response.opcode->operation != expected ||
      response.syndrome.kind != AckKind::kAck) {
    return Failure{WcStatus::kBadResponse,
                   fmt::format("{} answered with {}", PeerName(), response.opcode->name)};
  }
  if (response.payload.size() != expected_size) {
    return Failure{WcStatus::kBadResponse,
                   fmt::format("{} answered with {} bytes instead of {}; do the path MTUs agree?",
                               PeerName(), response.payload.size(), expected_size)};
  }
  const wire::Bytes bytes =
      verb.IsAtomic() ? std::as_bytes(std::span(&response.original, 1)) : response.payload;
  auto scattered = qp_.Scatter(qp_.BufferOf(work.wqe), {verb.operation, offset, bytes,
                                                        offset + bytes.size() >= work.wqe.length});
  if (!scattered) return Failure{WcStatus::kLocalProtectionError, std::move(scattered.error())};
  return std::nullopt;
}

// A response acknowledges all that was sent before it. False if that includes a request whose
// own response is missing, and so was lost.
bool Completer::AcknowledgeBefore(Sequence end, Time now) {
  while (flight_.Unanswered() < end) {
    const Work& work = *flight_.Oldest();
    if (!work.wqe.verb->CarriesData()) return false;
    Advance(std::min(end, work.End()), now);
  }
  return true;
}

void Completer::Advance(Sequence end, Time now) {
  const Work& work = *flight_.Oldest();
  peer_.OnDelivered((end - flight_.Unanswered()) * work.packet_cost);
  if (end == work.End()) qp_.CompleteSend(work.wqe);
  flight_.Answered(end);

  if (lap_ && end >= lap_->end) {
    RoundTrip& timing = peer_.Timing();
    lap_->probed ? timing.OnAnswerAfterProbe(now - lap_->began)
                 : timing.OnAnswer(now - lap_->began);
    lap_.reset();
  }
  holding_ = gone_back_ = false;
  timer_.ForgetRnrRetries();
  if (flight_.AwaitsAnswer()) {
    timer_.Start(now);
  } else {
    timer_.Stop();
  }
}

// Costs no retry: unlike on a lossless network, the loss is likely of our own making.
void Completer::GoBack(Time now) {
  peer_.Timing().OnGap(now);
  if (gone_back_ || holding_) return;
  qp_.host.Count(Counter::kRetries);
  gone_back_ = true;
  lap_.reset();
  recovered_at_ = flight_.Unsent();
  flight_.Rewind();
  peer_.OnLoss();
}

void Completer::OnTimer(Time now) {
  switch (timer_.Advance(now)) {
    case RetryTimer::Due::kNothing:
      return;
    case RetryTimer::Due::kResumption:
      return requester_.Probe(1);
    case RetryTimer::Due::kProbe:
      qp_.host.Count(Counter::kRetries);
      if (!holding_) peer_.OnLoss();
      if (lap_) lap_->probed = true;
      holding_ = true;
      recovered_at_ = flight_.Unsent();
      return requester_.Probe(timer_.Probes());
    case RetryTimer::Due::kGivingUp:
      qp_.host.Count(Counter::kRetriesExceeded);
      return Fail(
          {WcStatus::kRetryExceeded,
           fmt::format("no answer from {} in {} tries of {} ms; it must be running, in RTR or "
                       "RTS, connected to this QP, and expect PSN {:#x}",
                       PeerName(), qp_.attributes.retry_count + 1,
                       timer_.Timeout() / std::chrono::milliseconds(1),
                       wire::Psn(flight_.Unanswered()).Value())});
  }
}

void Completer::Settle(Time now) {
  if (qp_.Failed()) return;
  if (const Work* work = flight_.Oldest(); work != nullptr && work->failure)
    return Fail(*work->failure);
  if (flight_.AwaitsAnswer() && timer_.Deadline() == kNever) timer_.Start(now);
  if (!lap_ && !holding_ && flight_.Next() > flight_.Unanswered()) lap_ = {flight_.Next(), now};
}

void Completer::Fail(const Failure& failure) { qp_.FailSend(flight_.Oldest()->wqe, failure); }

std::string Completer::PeerName() const {
  return fmt::format("qp {:#x} at {}", Value(qp_.attributes.peer_qpn),
                     qp_.attributes.route.destination.Text());
}

}  // namespace urxe::transport
