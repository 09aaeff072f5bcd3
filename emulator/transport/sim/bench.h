#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "emulator/transport/sim/node.h"

namespace urxe::transport::sim {

// One QP at MTU 256, whose peer the test plays packet by packet. Packets go by their numbers,
// which count from 0 in each direction; the PSNs behind them wrap between 1 and 2.
class Bench {
 public:
  static constexpr uint32_t kMtu = 256;
  static constexpr size_t kMemorySize = 1 << 20;
  static constexpr size_t kSocketBuffer = 212'992;

  static wire::Psn PsnOf(int number);
  static QpOptions Options(uint32_t qpn, kabi::QpType type = kabi::QpType::kRc) {
    return {.qpn = wire::Qpn{qpn}, .send_psn = PsnOf(0), .receive_psn = PsnOf(0), .type = type};
  }

  explicit Bench(kabi::QpType type = kabi::QpType::kRc) : qp(node, Options(1, type)) {}

  // A valid packet from the peer, on the start of `memory`. Its payload is of 0xab: a word, or a
  // full MTU if more is to follow.
  wire::Packet Packet(wire::Operation operation, int number,
                      wire::Position position = wire::Position::kOnly, uint16_t extra = 0) const;
  static wire::Bytes Payload(size_t size);

  // These also run whatever is due at once.
  void Deliver(const wire::Packet& packet);
  void Ack(int number, wire::Syndrome syndrome = {});
  void Nak(int number, wire::Nak nak);
  void Answer(int number, size_t size = 0);
  // The last that Sent has listed.
  void AnswerEcho(wire::Echo::State state = wire::Echo::State::kIdle, uint32_t overflows = 0);

  // A signalled request on the start of `memory`, with the next wr_id from 0.
  kabi::SendRequest Request(kabi::WrOpcode opcode, uint32_t length = 8);
  void Post(const kabi::SendRequest& request, Qp& on);
  void Post(const kabi::SendRequest& request) { Post(request, qp); }
  void Post(kabi::WrOpcode opcode, uint32_t length = 8) { Post(Request(opcode, length)); }

  // What has happened since the last call.
  std::vector<Datagram> TakeSent();
  std::string Sent();       // "WRITE_ONLY 0, ACK 3, NAK_ACCESS 4"
  std::string Completed();  // "0 SUCCESS, 1 WR_FLUSH_ERR"
  std::string Received();

  // Lets time pass until a packet is sent or the QP fails, and returns how much.
  Duration Wait();

  Clock clock;
  Node node{clock, kSocketBuffer, [this](Datagram sent) { sent_.push_back(std::move(sent)); }};
  Buffer memory{node.keys, kMemorySize};
  Qp qp;

 private:
  std::vector<Datagram> sent_;
  wire::Echo last_echo_{};
  uint64_t next_wr_id_ = 0;
};

}  // namespace urxe::transport::sim
