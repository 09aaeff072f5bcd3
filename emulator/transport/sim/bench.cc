#include "emulator/transport/sim/bench.h"

#include <array>
#include <string_view>
#include <utility>

#include "emulator/profile/names.h"

namespace urxe::transport::sim {
namespace {

using wire::Operation;

constexpr wire::Psn kFirstPsn{wire::kMask24 - 1};

std::string_view NameOf(const wire::Packet& packet) {
  constexpr std::array kNaks = {"NAK_SEQUENCE", "NAK_INVALID", "NAK_ACCESS", "NAK_OPERATION"};
  if (packet.opcode->operation != Operation::kAcknowledge) {
    return std::string_view(packet.opcode->name).substr(std::string_view("RC ").size());
  }
  if (packet.syndrome.kind == wire::AckKind::kNak) return kNaks.at(packet.syndrome.detail);
  return packet.syndrome.kind == wire::AckKind::kAck ? "ACK" : "RNR";
}

void Append(std::string& list, const std::string& item) {
  list += list.empty() ? item : ", " + item;
}

std::string Describe(const ib_uverbs_wc& completion) {
  return fmt::format("{} {}", completion.wr_id, Name(kabi::WcStatus{completion.status}));
}

}  // namespace

wire::Psn Bench::PsnOf(int number) { return kFirstPsn + number; }

wire::Packet Bench::Packet(Operation operation, int number, wire::Position position,
                           uint16_t extra) const {
  const wire::Opcode* opcode = wire::OpcodeFor(qp.Service(), operation, position, extra);
  const size_t size = opcode->IsLast() ? 8 : kMtu;
  return {.opcode = opcode,
          .ack_request = opcode->IsLast(),
          .destination = wire::Qpn{1},
          .psn = PsnOf(number),
          .placement = wire::kPlaceGlobal,
          .address = memory.Iova(),
          .rkey = memory.Key(),
          .length = opcode->IsLast() ? 8 : kMtu + 8,
          .swap_add = 1,
          .payload = Payload(opcode->Has(wire::kPayload) ? size : 0)};
}

wire::Bytes Bench::Payload(size_t size) {
  static const Data bytes(wire::kMaxPayload, std::byte{0xab});
  return std::span(bytes).first(size);
}

void Bench::Deliver(const wire::Packet& packet) {
  node.Receive(Datagram::Of(packet));
  clock.RunFor({});
}

void Bench::Ack(int number, wire::Syndrome syndrome) {
  wire::Packet ack = Packet(Operation::kAcknowledge, number);
  ack.syndrome = syndrome;
  Deliver(ack);
}

void Bench::Nak(int number, wire::Nak nak) {
  Ack(number, {wire::AckKind::kNak, static_cast<uint8_t>(nak)});
}

void Bench::Answer(int number, size_t size) {
  wire::Packet answer = Packet(Operation::kReadResponse, number);
  answer.payload = Payload(size);
  Deliver(answer);
}

void Bench::AnswerEcho(wire::Echo::State state, uint32_t overflows) {
  node.Receive(Datagram::Of(last_echo_.Answer(state, overflows)));
  clock.RunFor({});
}

kabi::SendRequest Bench::Request(kabi::WrOpcode opcode, uint32_t length) {
  return {.wr_id = next_wr_id_++,
          .length = length,
          .opcode = opcode,
          .flags = kabi::kSendSignaled,
          .placement = wire::kPlaceGlobal};
}

void Bench::Post(const kabi::SendRequest& request, Qp& on) {
  rxe_sge sge = memory.Sge(0, request.length);
  if (IsInline(*FindOperation(request.opcode), request.flags)) sge.addr = memory.Address();
  on.Post(request, {&sge, 1});
}

std::vector<Datagram> Bench::TakeSent() { return std::exchange(sent_, {}); }

std::string Bench::Sent() {
  std::string list;
  for (const Datagram& datagram : TakeSent()) {
    if (const auto echo = datagram.AsEcho()) {
      last_echo_ = *echo;
      Append(list, "ECHO");
      continue;
    }
    const wire::Packet packet = datagram.Parsed();
    Append(list, fmt::format("{} {}", NameOf(packet), packet.psn - kFirstPsn));
  }
  return list;
}

std::string Bench::Completed() {
  std::string list;
  for (const auto& one : std::exchange(qp.send_completions, {})) Append(list, Describe(one));
  return list;
}

std::string Bench::Received() {
  std::string list;
  for (const auto& one : std::exchange(qp.receive_completions, {})) {
    Append(list, Describe(one.completion));
  }
  return list;
}

Duration Bench::Wait() {
  const Time start = clock.Now();
  const size_t before = sent_.size();
  while (sent_.size() == before && !qp.Failed() && clock.Step()) {
  }
  return clock.Now() - start;
}

}  // namespace urxe::transport::sim
