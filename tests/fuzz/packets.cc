// Datagrams into a live QP of each type, which answers requests and makes its own.
#include <deque>

#include "emulator/link/udp_socket.h"
#include "emulator/profile/operation.h"
#include "emulator/wire/echo.h"
#include "tests/fuzz/host.h"
#include "tests/fuzz/lockstep.h"
#include "tests/fuzz/peer.h"
#include "tests/fuzz/work.h"

namespace urxe::fuzz::packets_target {
namespace {

using wire::Operation;

Peer* peer;

// What an MR must permit before the operation may touch it. This is the oracle, so it does not
// read kOperations.
uint32_t AccessFor(Operation operation) {
  switch (operation) {
    case Operation::kWrite:
    case Operation::kAtomicWrite:
      return kabi::kAccessRemoteWrite;
    case Operation::kRead:
      return kabi::kAccessRemoteRead;
    case Operation::kCompareSwap:
    case Operation::kFetchAdd:
      return kabi::kAccessRemoteAtomic;
    case Operation::kFlush:
      return kabi::kAccessFlushGlobal | kabi::kAccessFlushPersistent;
    default:
      return 0;
  }
}

class Conversation {
 public:
  explicit Conversation(Input& input) : input_(input) { Connect(); }

  void Step() {
    using C = Conversation;
    (this->*input_.Pick({&C::Request, &C::Answer, &C::PostSend, &C::PostReceive, &C::Request,
                         &C::Answer, &C::PostSend, &C::Repeat, &C::Wait, &C::Poll, &C::Disturb}))();
    // Otherwise the next packets arrive together with these.
    if (!input_.Rarely()) Settle();
    Listen();
    // Most mistakes fail a QP, which would then drop the rest of the input.
    if (station_.HasFailed() && !input_.Rarely()) Connect();
  }

 private:
  static uint32_t PeerQpn() { return peer->Range() << link::kRangeBits; }

  void Connect() {
    station_.Connect(input_, PeerQpn(), PeerQpn());
    asked_.clear();
    if (!input_.Rarely()) PostReceive();
  }

  // All that the device sends must be well formed.
  void Listen() {
    while (const std::optional<Data> bytes = peer->Receive()) {
      if (const auto echo = wire::Echo::Parse(*bytes)) {
        AnswerEcho(*echo);
        continue;
      }
      std::optional<wire::Packet> packet = wire::Parse(*bytes);
      if (!packet) Fail("the device sent a malformed packet");
      Count(fmt::format("sent {}", packet->opcode->name));
      packet->payload = {};
      if (!packet->opcode->IsResponse()) asked_.push_back(*packet);
    }
  }

  void AnswerEcho(const wire::Echo& echo) {
    Count("sent an echo");
    if (echo.is_answer || input_.Rarely()) return;
    wire::Echo::Encoded answer =
        echo.Answer(static_cast<wire::Echo::State>(input_.Below(4)), input_.Below(2)).Encode();
    if (input_.Rarely()) input_.Strike(answer);
    Deliver(sent_.emplace_back(answer.begin(), answer.end()));
  }

  void Deliver(const Data& bytes) {
    if (const auto packet = wire::Parse(bytes))
      zones_.Admit(packet->rkey, AccessFor(packet->opcode->operation));
    peer->Send(input_, bytes, station_.address);
  }

  // Sends a message in as many packets as it takes, of which any may be lost or spoiled.
  void SendMessage(wire::Packet packet, Operation operation, size_t size, uint16_t extra) {
    static const Data payload(wire::kMaxPayload, std::byte{0x55});
    const size_t mtu = station_.Mtu();
    for (size_t sent = 0; sent == 0 || sent < size; sent += mtu, packet.psn = packet.psn + 1) {
      const wire::Position position = wire::PositionOf(sent == 0, size - sent <= mtu);
      packet.opcode = wire::OpcodeFor(station_.service, operation, position, extra);
      if (packet.opcode == nullptr) return;
      packet.ack_request = packet.opcode->IsLast();
      packet.payload = std::span(payload).first(std::min(mtu, size - sent));
      Data bytes(wire::kMaxPacketSize);
      bytes.resize(wire::Encode(packet, bytes));
      if (input_.Rarely()) {
        if (input_.Either()) continue;
        input_.Strike(std::span(bytes).first(packet.opcode->HeaderSize()));
        if (input_.Either()) bytes.resize(input_.Below(bytes.size() + 32));
      }
      Deliver(sent_.emplace_back(std::move(bytes)));
    }
  }

  void Request() {
    const auto operation =
        static_cast<Operation>(input_.Below(static_cast<size_t>(Operation::kLocal)));
    const OperationInfo& info = InfoOf(operation);
    const bool carries = info.CarriesData();
    const uint32_t length =
        info.Has(OperationInfo::kOneWord) ? kAtomicSize : PickLength(input_, station_);
    const Zones::Zone& zone = zones_.Pick(input_);
    const wire::Packet packet{
        .solicited = input_.Either(),
        .destination = wire::Qpn{station_.receiver.number},
        .psn = wire::Psn(input_.Near(station_.Query(station_.receiver).rq_psn)),
        .xrc_srq = input_.Near(station_.srq.srqn),
        .qkey = Station::kQkey,
        .source = wire::Qpn{PeerQpn()},
        .placement = static_cast<uint8_t>(1 ^ input_.Below(4)),
        .selectivity = input_.Either(),
        .address = Zones::PickAddress(input_, zone, length),
        .rkey = input_.Near(zone.key),
        .length = input_.Near(length),
        .swap_add = 0x0101'0101'0101'0101,
        .compare = input_.Either() ? 0 : 0xcaca'caca'caca'caca,
        .invalidate = input_.Near(zones_.PickWindow(input_).key)};
    SendMessage(packet, operation, carries || info.Has(OperationInfo::kAlwaysInline) ? length : 0,
                carries ? input_.Pick<uint16_t>({0, wire::kImmediate, wire::kIeth}) : 0);
  }

  // Mostly the oldest request that has had no answer.
  void Answer() {
    if (asked_.empty()) return PostSend();
    const auto chosen = asked_.begin() + input_.Near(0U) % asked_.size();
    const wire::Packet request = *chosen;
    asked_.erase(asked_.begin(), chosen + 1);
    wire::Packet answer{.destination = wire::Qpn{station_.sender.number},
                        .psn = wire::Psn(input_.Near(request.psn.Value()))};
    if (input_.Below(4) == 3) {
      answer.syndrome = {input_.Pick({wire::AckKind::kNak, wire::AckKind::kNotReady}),
                         static_cast<uint8_t>(input_.Below(5))};
      return SendMessage(answer, Operation::kAcknowledge, 0, 0);
    }
    const Operation asked =
        input_.Rarely() ? Operation{input_.Any<uint8_t>()} : request.opcode->operation;
    SendMessage(answer,
                asked < Operation::kLocal ? InfoOf(asked).response : Operation::kAcknowledge,
                asked == Operation::kRead ? input_.Near(request.length) % 16384 : 0, 0);
  }

  void Repeat() {
    if (sent_.empty()) return;
    Data bytes = sent_[sent_.size() - 1 - input_.Below(sent_.size())];
    if (input_.Either()) input_.Strike(std::span(bytes).first(std::min<size_t>(bytes.size(), 48)));
    Deliver(bytes);
  }

  void PostSend() {
    std::vector<rxe_sge> sges;
    kabi::SendRequest request = PickSend(input_, station_, zones_, PeerQpn(), sges);
    request.sges = sges.data();
    verbs_.data_path->post_send(station_.sender.cookie, &request, 1, kabi::PostApi::kBuilder,
                                kabi::ListPart::kFirst);
  }

  void PostReceive() {
    const std::vector<rxe_sge> sges =
        PickSges(input_, zones_, input_.Either() ? PickLength(input_, station_) : 9000);
    const kabi::ReceiveRequest request{0, sges.data(), static_cast<uint32_t>(sges.size())};
    if (station_.uses_srq) {
      verbs_.data_path->post_srq_receive(station_.srq_cookie, &request, 1, kabi::ListPart::kFirst);
    } else {
      verbs_.data_path->post_receive(station_.receiver.cookie, &request, 1, kabi::ListPart::kFirst);
    }
  }

  void Wait() { PassTime(input_); }

  void Poll() {
    std::array<ib_uverbs_wc, 16> completions;
    verbs_.data_path->poll_cq(station_.cq_cookie, completions.data(), completions.size());
  }

  void Disturb() { input_.Either() ? station_.ChangeState(input_) : Connect(); }

  Input& input_;
  Verbs verbs_{Provider::kOurs};
  Station station_{verbs_, input_};
  Zones zones_{verbs_, station_.pd};
  std::deque<wire::Packet> asked_;
  std::vector<Data> sent_;
};

Start Prepare() {
  StartHost();
  StartEngine();
  peer = new Peer;
  return {.longest_input = 512,
          .goals = {"local MRs changed", "remote MRs changed", "rdma_recvs", "rdma_sends"}};
}

void Fuzz(Input& input) {
  const Episode episode;
  while (peer->Receive()) {
  }
  PickFaults(input, {run::FaultType::kOrdering});
  Conversation conversation(input);
  while (input.More()) conversation.Step();
  Settle();
}

const Target kTarget(Prepare, Fuzz);

}  // namespace
}  // namespace urxe::fuzz::packets_target
