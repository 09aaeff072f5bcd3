// The rings that a program shares with the device: the stock provider's, and those that ours takes
// from a parent domain's allocator. The QP is connected to itself, and anything may be scribbled
// on.
#include "emulator/transport/receive_queue.h"
#include "emulator/transport/send_queue.h"
#include "tests/fuzz/host.h"
#include "tests/fuzz/lockstep.h"
#include "tests/fuzz/work.h"

namespace urxe::fuzz::rings_target {
namespace {

using transport::ReceiveQueue;
using transport::Ring;
using transport::SendQueue;

// A ring from the program's side.
struct SharedRing {
  SharedRing(Ring::Shape its_shape, std::span<std::byte> its_memory)
      : shape(its_shape), memory(its_memory), ring(shape, memory) {}

  std::span<std::byte> Entry(uint32_t from_oldest) {
    return {const_cast<std::byte*>(&ring.Peek<std::byte>(from_oldest)), shape.EntrySize()};
  }

  void Scribble(Input& input) {
    auto& header = *reinterpret_cast<rxe_queue_buf*>(memory.data());
    if (input.Either()) {
      *input.Pick({&header.producer_index, &header.consumer_index, &header.index_mask,
                   &header.log2_elem_size}) += input.Near(1U);
    } else {
      input.Strike(Entry(input.Below(shape.Capacity() + 1)));
    }
  }

  Ring::Shape shape;
  std::span<std::byte> memory;
  Ring ring;
};

class Program {
 public:
  explicit Program(Input& input) : input_(input) {
    zones_.AdmitAll();
    Connect();
  }

  void Step() {
    using P = Program;
    (this->*input_.Pick({&P::PostSend, &P::PostReceive, &P::ScribbleOnRing, &P::PostSend,
                         &P::ScribbleOnRing, &P::Poll, &P::Wait, &P::Disturb, &P::Resize}))();
    // Otherwise the next step finds work under way.
    if (input_.Either()) return;
    station_.RingDoorbell();
    if (!input_.Either()) Settle();
    // Most mistakes fail a QP, which would then flush the rest of the input.
    if (station_.HasFailed() && !input_.Rarely()) Connect();
  }

 private:
  void Connect() { station_.Connect(input_, station_.receiver.number, station_.sender.number); }

  void PostSend() {
    std::vector<rxe_sge> sges;
    kabi::SendRequest request = PickSend(input_, station_, zones_, station_.receiver.number, sges);
    request.sges = sges.data();
    if (transport::IsInline(*FindOperation(request.opcode), request.flags))
      sges[0].length = std::min(sges[0].length, Station::kMostInline);
    const std::span entry = sends_.Entry(sends_.ring.Size());
    const bool datagram = station_.service == wire::Service::kUd;
    SendQueue queue(datagram ? kabi::QpType::kUd : kabi::QpType::kRc, sends_.ring,
                    Station::kMostSges, Station::kMostInline);
    Require(queue.Push(request), "inline data cannot be read");
    auto& wqe = *reinterpret_cast<rxe_send_wqe*>(entry.data());
    for (uint32_t* field : {&wqe.wr.opcode, &wqe.dma.num_sge, &wqe.dma.length})
      *field = input_.Near(*field);
    input_.Scribble(entry.first(offsetof(rxe_send_wr, wr) + sizeof(wqe.wr.wr.mw)));
  }

  void PostReceive() {
    const std::vector<rxe_sge> sges =
        PickSges(input_, zones_, input_.Either() ? PickLength(input_, station_) : 9000);
    const std::span entry = receives_.Entry(receives_.ring.Size());
    ReceiveQueue(receives_.ring, Station::kMostSges)
        .Push({0, sges.data(), static_cast<uint32_t>(sges.size())});
    input_.Scribble(entry);
  }

  void ScribbleOnRing() { input_.Pick({&sends_, &receives_, &completions_})->Scribble(input_); }

  void Poll() {
    if (verbs_.IsStock()) return completions_.ring.Clear();
    std::array<ib_uverbs_wc, 16> completions;
    verbs_.data_path->poll_cq(station_.cq_cookie, completions.data(), completions.size());
  }

  void Wait() { PassTime(input_); }
  void Disturb() { input_.Either() ? station_.ChangeState(input_) : Connect(); }

  // The device moves the entries to another ring, and we go on with the old one.
  void Resize() {
    if (input_.Either()) {
      verbs_.Try(IB_USER_VERBS_CMD_RESIZE_CQ,
                 ib_uverbs_resize_cq{0, station_.cq.cq_handle, input_.Below(40)});
      return;
    }
    mminfo place{};
    verbs_.Try(IB_USER_VERBS_CMD_MODIFY_SRQ,
               ib_uverbs_modify_srq{station_.srq.srq_handle, input_.Below(4), input_.Below(16),
                                    input_.Below(8)},
               BytesOf(&place));
  }

  Input& input_;
  Verbs verbs_{input_.Either() ? Provider::kOurs : Provider::kStock};
  Station station_{verbs_, input_};
  Zones zones_{verbs_, station_.pd};
  SharedRing sends_{SendQueue::ShapeFor(Station::kDepth, Station::kMostSges, Station::kMostInline),
                    station_.sender.send_ring};
  SharedRing receives_{ReceiveQueue::ShapeFor(Station::kDepth, Station::kMostSges),
                       station_.uses_srq ? station_.srq_ring : station_.receiver.receive_ring};
  SharedRing completions_{Ring::Shape::For(station_.cq.cqe, sizeof(kabi::TimedCompletion)),
                          station_.cq_ring};
};

Start Prepare() {
  StartHost();
  StartEngine();
  return {.longest_input = 512, .goals = {"rcvd_pkts", "rdma_recvs", "rdma_sends"}};
}

void Fuzz(Input& input) {
  const Episode episode;
  using enum run::FaultType;
  PickFaults(input, {kDrop, kDuplicate, kReorder, kCorrupt, kDelay, kOrdering});
  Program program(input);
  while (input.More()) program.Step();
  Settle();
}

const Target kTarget(Prepare, Fuzz);

}  // namespace
}  // namespace urxe::fuzz::rings_target
