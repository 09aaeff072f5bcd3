#include "emulator/transport/requester.h"

#include <algorithm>
#include <new>
#include <utility>

#include "emulator/transport/request.h"

namespace urxe::transport {
namespace {

using wire::Operation;

// Older kernels take no more segments in one batch.
constexpr uint32_t kMostPacketsInPiece = 64;

}  // namespace

bool Requester::Ready() {
  const Work* work = flight_.Current();
  if (work == nullptr) {
    work = TakeNext();
    if (work == nullptr) return false;
  }
  if (work->failure) return false;
  // Requests for two processes would overtake each other.
  if (flight_.Unanswered() < work->first &&
      SharedSrqOf(qp_, work->wqe) != SharedSrqOf(qp_, flight_.Oldest()->wqe))
    return false;
  const bool fenced = (work->wqe.flags & kabi::kSendFence) != 0 && flight_.Next() == work->first;
  if (fenced && flight_.CreditsTaken() > 0) return false;
  // Where writes are reordered, a fence waits for those too.
  if (fenced && qp_.faults.OrderingSeed() && flight_.Unanswered() < work->first) return false;
  if (fenced) qp_.reorderer.CompleteAccesses();
  return work->wqe.operation->CarriesData() ||
         flight_.CreditsTaken() < qp_.attributes.max_rd_atomic;
}

// Work that sends nothing waits for all before it to complete, and is then done at once.
const Work* Requester::TakeNext() {
  while (qp_.attributes.state == kabi::QpState::kRts &&
         qp_.send_queue.Released() > flight_.Size()) {
    Work& work = flight_.Vacant();
    // In place: copying fields that have only just been stored stalls the processor.
    new (&work.wqe) SendWqe(qp_.send_queue.Peek(flight_.Size()));
    Start(work);
    if (work.failure || !work.wqe.operation->IsLocal()) return &flight_.Append();
    if (flight_.Size() != 0) break;
    RunLocal(qp_, work.wqe);
  }
  return nullptr;
}

void Requester::Start(Work& work) const {
  const SendWqe& wqe = work.wqe;
  work.packets = work.piece = 1;
  work.packet_cost = Peer::kPacketOverhead;
  work.failure = CheckRequest(qp_, wqe);
  if (work.failure) return;
  const uint32_t mtu = qp_.attributes.Mtu();
  const bool reads = wqe.operation->Is(Operation::kRead);
  if (reads || wqe.operation->CarriesData()) {
    work.packets = qp_.PacketsFor(wqe.length);
    work.packet_cost += std::min<uint64_t>(wqe.length, mtu);
  }
  if (reads) work.piece = std::min(Peer::kTurnBytes / mtu, kMostPacketsInPiece);
}

void Requester::Transmit(size_t payload_bytes) {
  size_t spent = 0;
  while (spent < payload_bytes && Ready()) {
    Work& work = *flight_.Current();
    // A small packet counts for its overhead, a full one only for its payload: turns then end
    // where messages of round sizes do.
    const uint32_t each = std::max(work.packet_cost - Peer::kPacketOverhead, Peer::kPacketOverhead);
    const uint8_t count = NextTrain(work, (payload_bytes - spent + each - 1) / each);
    spent += (work.EndOfPiece(flight_.Next()) - flight_.Next()) * count * each;
    SendNext(work, count, AsksForAck(work, count, /*ends_turn=*/spent >= payload_bytes));
  }
}

// Of at most `room` packets, which are all repeated or all new.
uint8_t Requester::NextTrain(const Work& work, size_t room) const {
  const Sequence next = flight_.Next();
  if (next == work.first || !work.wqe.operation->CarriesData()) return 1;
  const Sequence end = std::min(work.End() - 1, next + room);
  return qp_.attributes.TrainOf((next < flight_.Unsent() ? std::min(end, flight_.Unsent()) : end) -
                                next);
}

// Each ACK costs both ends a system call. So a QP that fills most of the window, and has more to
// send, asks for four in a window. Our responder acknowledges the other messages lazily.
bool Requester::AsksForAck(const Work& work, uint8_t count, bool ends_turn) const {
  if (!work.wqe.operation->CarriesData()) return true;
  if (flight_.Next() + count != work.End()) return ends_turn;
  const bool streams = qp_.attributes.peer_on_fabric && flight_.Cost() >= peer_.Window() / 2 &&
                       qp_.send_queue.Released() > flight_.Size();
  return !streams || unrequested_ + work.packet_cost >= peer_.Window() / 4;
}

void Requester::SendOldest() {
  flight_.Rewind();
  Work& work = *flight_.Current();
  if (!work.failure) SendNext(work, 1, /*ack_request=*/true);
}

bool Requester::SwitchIcrc() {
  if (!flight_.Oldest()->wqe.operation->Is(Operation::kFlush)) return false;
  flush_icrc_ = flush_icrc_ == wire::FlushIcrc::kStandard ? wire::FlushIcrc::kLinuxRxe
                                                          : wire::FlushIcrc::kStandard;
  return true;
}

void Requester::SendNext(Work& work, uint8_t count, bool ack_request) {
  const SendWqe& wqe = work.wqe;
  const Sequence sequence = flight_.Next();
  const uint64_t mtu = qp_.attributes.Mtu();
  const uint64_t end = wqe.operation->Is(Operation::kRead)
                           ? std::min(wqe.length, (work.EndOfPiece(sequence) - work.first) * mtu)
                           : wqe.length;
  wire::Packet packet = RequestHeaders(qp_, wqe, (sequence - work.first) * mtu, end);
  packet.psn = wire::Psn(sequence);
  packet.count = count;
  packet.ack_request = ack_request;
  unrequested_ = ack_request ? 0 : unrequested_ + count * work.packet_cost;
  if (qp_.attributes.peer_on_fabric && wqe.operation->TakesResponderResource())
    packet.resources_taken =
        std::min<uint32_t>(flight_.ResourcesTaken(), wire::kMostResourcesTaken);
  work.failure = SendRequest(qp_, wqe, (sequence - work.first) * mtu, qp_.attributes.route, packet,
                             flush_icrc_);
  if (work.failure) return;

  if (flight_.Next() < flight_.Unsent()) {
    qp_.diagnostics.Count(Counter::kRetransmittedPackets, count);
  } else if (wqe.operation->Is(Operation::kFlush)) {
    qp_.diagnostics.Count(Counter::kFlushesSent);
  } else if (wqe.operation->Is(Operation::kAtomicWrite)) {
    qp_.diagnostics.Count(Counter::kAtomicWritesSent);
  }
  flight_.Sent(count);
}

}  // namespace urxe::transport
