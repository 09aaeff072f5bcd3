#include "emulator/transport/responder.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "emulator/profile/names.h"

namespace urxe::transport {
namespace {

using kabi::WcStatus;
using wire::AckKind;
using wire::Nak;
using wire::Operation;

constexpr Duration kReadBurstGap = std::chrono::microseconds(100);
// More than our requester has in flight. What is dropped beyond it is sent again.
constexpr size_t kMostWaiting = 2048;

WcStatus RequesterSees(Nak nak) {
  if (nak == Nak::kInvalidRequest) return WcStatus::kRemoteInvalidRequest;
  return nak == Nak::kAccess ? WcStatus::kRemoteAccessError : WcStatus::kRemoteOperationError;
}

kabi::AsyncEvent EventFor(Nak nak) {
  if (nak == Nak::kInvalidRequest) return kabi::AsyncEvent::kQpRequestError;
  return nak == Nak::kAccess ? kabi::AsyncEvent::kQpAccessError : kabi::AsyncEvent::kQpFatal;
}

}  // namespace

void Responder::OnRequest(const wire::Packet& request, Time now) {
  if (qp_.Failed()) {
    // If the NAK was lost, the requester would otherwise blame the network.
    if (fatal_nak_ && request.psn - fatal_nak_->psn <= 0)
      Reply(*fatal_nak_, Network::Urgency::kNow);
    return;
  }
  if (qp_.progress != nullptr && Expected() != expected_) {
    // It is this process's turn again.
    expected_ = Expected();
    msn_ = *qp_.progress >> 32;
    established_ = established_ || msn_ != 0;
    nak_sent_ = false;
  }
  if (!std::exchange(established_, true) && qp_.attributes.state == kabi::QpState::kRtr) {
    qp_.queues.Raise(kabi::AsyncEvent::kCommunicationEstablished);
  }
  Dispatch(request, now);
  Resume(now);
}

void Responder::Dispatch(const wire::Packet& request, Time now) {
  const int32_t ahead = request.psn - expected_;
  if (ahead < 0) return Repeat(request, now);
  // A retry of the FLUSH that is being persisted. A slow disk must not look like a dead peer.
  if (ahead == 0 && persisting_key_) return Acknowledge();
  if (Busy()) {
    if (waiting_.size() < kMostWaiting)
      waiting_.push_back({request, {request.payload.begin(), request.payload.end()}});
    return;
  }
  if (ahead > 0) {
    qp_.diagnostics.Count(Counter::kOutOfSequenceRequests);
    if (!nak_sent_) SendNak(expected_, AckKind::kNak, static_cast<uint8_t>(Nak::kSequence));
    return;
  }
  nak_sent_ = false;
  if (executor_.WaitsForLanding(request)) {
    stalled_until_ = qp_.reorderer.Deadline(now);
    return waiting_.push_front({request, {request.payload.begin(), request.payload.end()}});
  }
  if (auto done = Execute(request, now); !done)
    Refuse(InfoOf(*request.opcode), request.psn, done.error());
}

void Responder::Resume(Time now) {
  while (!waiting_.empty() && !Busy() && !qp_.Failed()) {
    Waiting next = std::move(waiting_.front());
    waiting_.pop_front();
    next.headers.payload = next.payload;
    Dispatch(next.headers, now);
  }
}

Verdict<> Responder::Execute(const wire::Packet& request, Time now) {
  if (auto admitted = executor_.Admit(request); !admitted) return admitted;
  switch (request.opcode->operation) {
    case Operation::kRead:
      qp_.diagnostics.Count(Counter::kReadsReceived);
      return executor_.IsUnorderedRead(request) ? ReadUnordered(request) : StartRead(request, now);
    case Operation::kCompareSwap:
    case Operation::kFetchAdd:
      qp_.diagnostics.Count(Counter::kAtomicsReceived);
      return Atomic(request);
    case Operation::kAtomicWrite:
      return executor_.AtomicWrite(request).map([this] { FinishEmpty(); });
    case Operation::kFlush:
      return Flush(request);
    default:
      return SendOrWrite(request);
  }
}

Verdict<> Responder::SendOrWrite(const wire::Packet& request) {
  if (auto placed = executor_.Place(request); !placed) return placed;
  Consume(request.count, request.opcode->IsLast());
  // The ACK comes first: whoever sees the completion may exit at once.
  AcknowledgeIfOwed(request);
  if (request.opcode->IsLast()) executor_.Finish(request);
  return {};
}

Verdict<> Responder::StartRead(const wire::Packet& request, Time now) {
  if (auto allowed = executor_.CheckRead(request); !allowed) return allowed;
  Consume(qp_.PacketsFor(request.length), true);
  read_ = {request.psn,     request.xrc_srq, request.rkey,
           request.address, request.length,  /*repeated=*/false};
  ContinueRead(now);
  return {};
}

Verdict<> Responder::ReadUnordered(const wire::Packet& request) {
  auto loaded = executor_.ReadUnordered(request);
  if (!loaded) return Pass(loaded);
  Consume(qp_.PacketsFor(request.length), true);
  qp_.reorderer.Afterwards([this, first = request.psn, data = std::move(*loaded)] {
    const uint32_t packets = qp_.PacketsFor(data->size());
    wire::Bytes rest = *data;
    for (uint32_t i = 0; i < packets; ++i) {
      wire::Packet response =
          Response(Operation::kReadResponse, first + i, wire::PositionOf(i == 0, i + 1 == packets));
      response.payload = rest.first(std::min<size_t>(rest.size(), qp_.attributes.Mtu()));
      rest = rest.subspan(response.payload.size());
      qp_.network.PayloadRoom(response, response.payload.size());
      qp_.network.Send(qp_.attributes.route, response, wire::FlushIcrc::kStandard);
    }
  });
  return {};
}

void Responder::ContinueRead(Time now) {
  if (!read_) return;
  Read& read = *read_;
  for (uint32_t room = kReadBurstPackets; room != 0;) {
    const uint32_t middles = read.started ? qp_.PacketsFor(read.remaining) - 1 : 0;
    const uint8_t count = qp_.attributes.TrainOf(std::min(middles, room));
    const uint32_t size = std::min(read.remaining, count * qp_.attributes.Mtu());
    const bool last = size == read.remaining;
    wire::Packet response =
        Response(Operation::kReadResponse, read.psn, wire::PositionOf(!read.started, last));
    response.count = count;
    const wire::MutableBytes payload = qp_.network.PayloadRoom(response, size);
    if (auto loaded = executor_.Read(read.xrc_srq, read.rkey, read.address, payload); !loaded) {
      if (read.repeated) {
        // The duplicate may be stale, and its MR rightly gone. If not, the NAK fails the READ.
        SendNak(read.psn, AckKind::kNak, static_cast<uint8_t>(Nak::kAccess));
        nak_sent_ = false;
      } else {
        Refuse(InfoOf(Operation::kRead), read.psn, loaded.error());
      }
      return read_.reset();
    }
    response.payload = payload;
    qp_.network.Send(qp_.attributes.route, response, wire::FlushIcrc::kStandard);
    if (last) return read_.reset();
    room -= count;
    read.psn = read.psn + count;
    read.address += size;
    read.remaining -= size;
    read.started = true;
  }
  read.resume_at = now + kReadBurstGap;
}

Verdict<> Responder::Atomic(const wire::Packet& request) {
  auto original = executor_.Atomic(request);
  if (!original) return Pass(original);
  Consume(1, true);
  // The device's limit and not the QP's, to tolerate a requester that was given more credits.
  if (atomic_results_.size() >= qp_.profile.max_qp_rd_atom)
    atomic_results_.erase(atomic_results_.begin());
  AnswerAtomic(atomic_results_.emplace_back(AtomicResult{request.psn, *original}));
  return {};
}

Verdict<> Responder::Flush(const wire::Packet& request) {
  auto unwritten = executor_.Flush(request);
  if (!unwritten) return Pass(unwritten);
  if (unwritten->origin.size != 0) {
    persisting_key_ = memory::Key{request.rkey};
    qp_.scheduler.StartPersisting(*unwritten);
    return {};
  }
  FinishEmpty();
  return {};
}

void Responder::OnPersisted(memory::Persisted result, Time now) {
  if (!persisting_key_) return;
  const memory::Key key = *std::exchange(persisting_key_, std::nullopt);
  const OperationInfo& flush = InfoOf(Operation::kFlush);
  switch (result) {
    case memory::Persisted::kNotMapped:
      return Refuse(flush, expected_, {Nak::kAccess, memory::MemoryIsGone(key)});
    case memory::Persisted::kIoError:
      return Refuse(flush, expected_,
                    {Nak::kOperation, "the file behind the MR cannot be written"});
    case memory::Persisted::kYes:
      FinishEmpty();
      return Resume(now);
  }
}

void Responder::OnTimer(Time now) {
  if (now < Deadline()) return;
  if (std::exchange(stalled_until_, kNever) != kNever) qp_.reorderer.Land();
  ContinueRead(now);
  Resume(now);
}

// A duplicate is answered again and, unless it is a READ, never executed again.
void Responder::Repeat(const wire::Packet& duplicate, Time now) {
  qp_.diagnostics.Count(Counter::kDuplicateRequests);
  const OperationInfo& operation = InfoOf(*duplicate.opcode);
  if (!qp_.profile.Has(operation.needs)) return;
  if (operation.CarriesData()) {
    if (!read_) AcknowledgeIfOwed(duplicate);
  } else if (operation.IsAtomic()) {
    // From the newest, in case the PSNs have wrapped.
    const auto result = std::find_if(atomic_results_.rbegin(), atomic_results_.rend(),
                                     [&](const AtomicResult& r) { return r.psn == duplicate.psn; });
    if (result != atomic_results_.rend()) AnswerAtomic(*result);
  } else if (operation.Is(Operation::kRead)) {
    const bool seen =
        qp_.PacketsFor(duplicate.length) <= wire::Psn(expected_ - duplicate.psn).Value();
    if (!seen || (qp_.attributes.access & operation.access) == 0) return;
    qp_.reorderer.Land();
    read_ = {duplicate.psn,     duplicate.xrc_srq, duplicate.rkey,
             duplicate.address, duplicate.length,  /*repeated=*/true};
    ContinueRead(now);
  } else {
    AnswerEmpty(duplicate.psn);
  }
}

void Responder::Consume(uint32_t packets, bool ends_message) {
  expected_ = expected_ + packets;
  if (ends_message) msn_ = (msn_ + 1) & wire::kMask24;
  if (qp_.progress != nullptr) *qp_.progress = uint64_t{msn_} << 32 | expected_.Value();
}

wire::Packet Responder::Response(Operation operation, wire::Psn psn,
                                 wire::Position position) const {
  return {.opcode = wire::OpcodeFor(qp_.Service(), operation, position),
          .destination = qp_.attributes.peer_qpn,
          .psn = psn,
          .msn = msn_};
}

// Any reply acknowledges the requests before it, so it waits for their stores.
void Responder::Reply(wire::Packet reply, Network::Urgency urgency) {
  qp_.reorderer.Afterwards([this, reply, urgency]() mutable { qp_.network.Reply(reply, urgency); });
}

void Responder::Acknowledge(Network::Urgency urgency) {
  Reply(Response(Operation::kAcknowledge, expected_.Previous()), urgency);
}

// A requester that streams counts on an ACK for each message, but is in no hurry unless it asks.
void Responder::AcknowledgeIfOwed(const wire::Packet& request) {
  if (request.ack_request) return Acknowledge();
  if (request.opcode->IsLast()) Acknowledge(Network::Urgency::kLazy);
}

void Responder::FinishEmpty() {
  Consume(1, true);
  AnswerEmpty(expected_.Previous());
}

void Responder::AnswerEmpty(wire::Psn psn) {
  Reply(Response(Operation::kReadResponse, psn), Network::Urgency::kNow);
}

void Responder::AnswerAtomic(const AtomicResult& result) {
  wire::Packet response = Response(Operation::kAtomicAcknowledge, result.psn);
  response.original = result.original;
  Reply(response, Network::Urgency::kNow);
}

wire::Packet Responder::SendNak(wire::Psn psn, AckKind kind, uint8_t detail) {
  wire::Packet nak = Response(Operation::kAcknowledge, psn);
  nak.syndrome = {kind, detail};
  Reply(nak, Network::Urgency::kNow);
  nak_sent_ = true;
  return nak;
}

// The one place where a fault becomes a NAK, a state, and a completion or an event.
void Responder::Refuse(const OperationInfo& operation, wire::Psn psn, const Fault& fault) {
  if (!fault.nak) {
    qp_.diagnostics.Count(Counter::kRnrNaksSent);
    SendNak(psn, AckKind::kNotReady, qp_.attributes.min_rnr_timer);
    return;
  }
  qp_.reorderer.Land();
  const std::string here =
      fault.receive_status ? fmt::format(", {} here", Name(*fault.receive_status)) : "";
  qp_.diagnostics.Explain(fmt::format("{} refused ({}{}): {}", operation.name,
                                      Name(RequesterSees(*fault.nak)), here, fault.cause));
  if (fault.nak == Nak::kAccess) qp_.diagnostics.Count(Counter::kAccessNaksSent);
  fatal_nak_ = SendNak(psn, AckKind::kNak, static_cast<uint8_t>(*fault.nak));
  qp_.attributes.state = kabi::QpState::kError;
  if (!fault.receive_status) qp_.queues.Raise(EventFor(*fault.nak));
  executor_.Abandon(fault.receive_status.value_or(WcStatus::kFlushed));
}

void Responder::Stop() {
  executor_.Abandon(WcStatus::kFlushed);
  read_.reset();
  persisting_key_.reset();
  stalled_until_ = kNever;
  waiting_.clear();
}

}  // namespace urxe::transport
