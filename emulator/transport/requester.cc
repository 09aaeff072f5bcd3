#include "emulator/transport/requester.h"

#include <endian.h>

#include <algorithm>
#include <utility>

#include "emulator/transport/peer.h"

namespace urxe::transport {
namespace {

using kabi::WcStatus;
using wire::Operation;

constexpr uint64_t kAtomicSize = 8;
// Older kernels take no more segments in one batch.
constexpr uint32_t kMostPacketsInPiece = 64;

template <typename... Args>
Failure Fail(WcStatus status, fmt::format_string<Args...> cause, Args&&... args) {
  return {status, fmt::format(cause, std::forward<Args>(args)...)};
}

}  // namespace

bool Requester::Ready() {
  const Work* work = flight_.Current();
  if (work == nullptr) {
    if (qp_.send_queue.Size() <= flight_.Size()) return false;
    work = &flight_.Append(Start(qp_.send_queue.Peek(flight_.Size())));
  }
  if (work->failure) return false;
  const bool fenced = (work->wqe.flags & kabi::kSendFence) != 0 && flight_.Next() == work->first;
  if (fenced && flight_.CreditsTaken() > 0) return false;
  return work->wqe.verb->CarriesData() || flight_.CreditsTaken() < qp_.attributes.max_rd_atomic;
}

Work Requester::Start(const SendWqe& wqe) const {
  Work work{.wqe = wqe,
            .packets = 1,
            .packet_cost = Peer::kPacketOverhead,
            .piece = 1,
            .failure = Check(wqe)};
  if (work.failure) return work;
  const uint32_t mtu = qp_.attributes.Mtu();
  const bool reads = wqe.verb->operation == Operation::kRead;
  if (reads || wqe.verb->CarriesData()) {
    work.packets = qp_.PacketsFor(wqe.length);
    work.packet_cost += std::min<uint64_t>(wqe.length, mtu);
  }
  if (reads) work.piece = std::min(Peer::kTurnBytes / mtu, kMostPacketsInPiece);
  return work;
}

std::optional<Failure> Requester::Check(const SendWqe& wqe) const {
  const Verb* verb = wqe.verb;
  if (verb == nullptr || !qp_.profile.Can(verb->capability)) {
    return Fail(WcStatus::kLocalQpOperationError, "the device has no operation {} on an RC QP",
                static_cast<uint32_t>(wqe.opcode));
  }
  if (!wqe.fits) {
    return Fail(WcStatus::kLocalQpOperationError,
                "it has more SGEs or inline bytes than the QP allows");
  }
  if (!verb->CarriesData() && qp_.attributes.max_rd_atomic == 0) {
    return Fail(WcStatus::kLocalQpOperationError, "the QP's max_rd_atomic is 0");
  }
  if (verb->operation == Operation::kRead && wqe.sges.size() > qp_.profile.max_sge_rd) {
    return Fail(WcStatus::kLocalQpOperationError, "{} SGEs exceed max_sge_rd {}", wqe.sges.size(),
                qp_.profile.max_sge_rd);
  }
  if (verb->operation == Operation::kFlush) return std::nullopt;
  if (wqe.length > qp_.profile.max_msg_sz) {
    return Fail(WcStatus::kLocalLengthError, "{} bytes exceed max_msg_sz {}", wqe.length,
                qp_.profile.max_msg_sz);
  }
  if ((verb->IsAtomic() || verb->operation == Operation::kAtomicWrite) &&
      wqe.length != kAtomicSize) {
    return Fail(WcStatus::kLocalLengthError, "its buffer has {} bytes instead of 8", wqe.length);
  }
  // A buffer for a response is checked when that arrives, as on hardware.
  if (!verb->CarriesData()) return std::nullopt;
  auto readable = qp_.Buffer(wqe.sges).CheckReadable();
  if (!readable) return Failure{WcStatus::kLocalProtectionError, std::move(readable.error())};
  return std::nullopt;
}

void Requester::Transmit(size_t payload_bytes) {
  size_t spent = 0;
  while (spent < payload_bytes && Ready()) {
    Work& work = *flight_.Current();
    const uint64_t packets = work.EndOfPiece(flight_.Next()) - flight_.Next();
    // A small packet counts for its overhead, a full one only for its payload: turns then end
    // where messages of round sizes do.
    spent += packets * std::max(work.packet_cost - Peer::kPacketOverhead, Peer::kPacketOverhead);
    SendNext(work, /*ack_request=*/spent >= payload_bytes);
  }
}

void Requester::Probe(unsigned attempt) {
  flight_.Rewind();
  Work& work = *flight_.Current();
  if (work.failure) return;
  // Silence is the only sign that a peer wants the other ICRC. Whichever is answered stays.
  if (work.wqe.verb->operation == Operation::kFlush && attempt % 2 == 0) {
    flush_icrc_ = flush_icrc_ == wire::FlushIcrc::kStandard ? wire::FlushIcrc::kLinuxRxe
                                                            : wire::FlushIcrc::kStandard;
  }
  SendNext(work, /*ack_request=*/true);
}

void Requester::SendNext(Work& work, bool ack_request) {
  const SendWqe& wqe = work.wqe;
  const uint64_t offset = (flight_.Next() - work.first) * qp_.attributes.Mtu();
  wire::Packet packet = Headers(work, offset);
  packet.ack_request = ack_request || packet.opcode->IsLast();

  const wire::MutableBytes buffer = qp_.host.PacketBuffer();
  if (packet.opcode->Has(wire::kPayload)) {
    const size_t size = std::min<uint64_t>(wqe.length - offset, qp_.attributes.Mtu());
    if (wqe.sges.empty()) {
      packet.payload = wqe.inline_data.subspan(offset, size);
    } else {
      const wire::MutableBytes payload = wire::PayloadIn(buffer, *packet.opcode, size);
      if (auto gathered = qp_.Buffer(wqe.sges).Gather(offset, payload); !gathered) {
        work.failure = Failure{WcStatus::kLocalProtectionError, std::move(gathered.error())};
        return;
      }
      packet.payload = payload;
    }
  }
  qp_.host.Send(wire::Encode(packet, buffer), flush_icrc_);

  if (flight_.Next() < flight_.Unsent()) {
    qp_.host.Count(Counter::kRetransmittedPackets);
  } else if (wqe.verb->operation == Operation::kFlush) {
    qp_.host.Count(Counter::kFlushesSent);
  } else if (wqe.verb->operation == Operation::kAtomicWrite) {
    qp_.host.Count(Counter::kAtomicWritesSent);
  }
  flight_.Sent();
}

wire::Packet Requester::Headers(const Work& work, uint64_t offset) const {
  const SendWqe& wqe = work.wqe;
  const Verb& verb = *wqe.verb;
  const Sequence sequence = flight_.Next();
  const wire::Position position =
      verb.CarriesData() ? wire::PositionOf(sequence == work.first, sequence + 1 == work.End())
                         : wire::Position::kOnly;
  const wire::Opcode* opcode =
      wire::OpcodeFor(wire::Service::kRc, verb.operation, position, verb.extra_header);
  const bool takes_receive = verb.operation == Operation::kSend || verb.extra_header != 0;
  const bool swaps = verb.operation == Operation::kCompareSwap;
  const uint64_t end =
      verb.operation == Operation::kRead
          ? std::min(wqe.length, (work.EndOfPiece(sequence) - work.first) * qp_.attributes.Mtu())
          : wqe.length;
  return {
      .opcode = opcode,
      .solicited = takes_receive && opcode->IsLast() && (wqe.flags & kabi::kSendSolicited) != 0,
      .destination = qp_.attributes.peer_qpn,
      .psn = wire::Psn(sequence),
      .placement = wqe.placement,
      .selectivity = wqe.selectivity,
      .address = wqe.remote_addr + offset,
      .rkey = wqe.rkey,
      .length = static_cast<uint32_t>(end - offset),
      .swap_add = swaps ? wqe.swap : wqe.compare_add,
      .compare = swaps ? wqe.compare_add : 0,
      .immediate = be32toh(wqe.immediate),
      .invalidate = wqe.immediate,
  };
}

}  // namespace urxe::transport
