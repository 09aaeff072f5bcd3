// The production transport under a fake host.
#ifndef URXE_EMULATOR_TRANSPORT_SIM_NODE_H_
#define URXE_EMULATOR_TRANSPORT_SIM_NODE_H_

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "emulator/transport/connection.h"
#include "emulator/transport/sim/buffer.h"
#include "emulator/transport/sim/clock.h"
#include "emulator/transport/sim/link.h"

namespace urxe::transport::sim {

class Qp;

// A process. All its QPs lead to one other process, and so share one Peer.
class Node {
 public:
  Node(Clock& time, size_t peer_socket_buffer, Receiver transmit)
      : clock(time), peer(peer_socket_buffer), transmit_(std::move(transmit)) {}

  void Add(wire::Qpn qpn, Qp& qp) { qps_[qpn] = &qp; }
  void Receive(const Datagram& datagram);

  void Send(Datagram datagram);
  // As in the device's outbox, a deferred reply leaves ahead of whatever is sent next or after
  // `ack_delay`, and yields to its QP's next.
  void Defer(const wire::Packet& reply);

  Clock& clock;
  Peer peer;
  Profile profile = FullProfile();
  Usage usage{};
  memory::KeyTable keys;
  Duration ack_delay{};

 private:
  void SendDeferred();

  Receiver transmit_;
  std::map<wire::Qpn, Qp*> qps_;
  std::map<wire::Qpn, Datagram> deferred_;
};

struct QpOptions {
  wire::Qpn qpn;  // At both ends.
  wire::Psn send_psn;
  wire::Psn receive_psn;
  uint32_t depth = 63;
  kabi::QpType type = kabi::QpType::kRc;
};

// A QP in RTS. What its transport tells the host is kept for the test to look at.
class Qp final : private Host {
 public:
  static constexpr uint32_t kMaxSge = 4;
  static constexpr uint32_t kMaxInline = 300;  // More than the smallest MTU.

  struct Received {
    ib_uverbs_wc completion;
    bool solicited;
  };

  Qp(Node& node, const QpOptions& options);

  Node& Owner() { return node_; }
  transport::Attributes& Attributes() { return endpoint_.attributes; }
  wire::Service Service() const { return endpoint_.Service(); }
  bool Failed() const { return endpoint_.Failed(); }
  uint64_t Counted(Counter counter) const { return counters_[static_cast<size_t>(counter)]; }

  // The rings as the stock provider sees them, which fills entries itself.
  Ring& SendRing() { return send_ring_; }
  Ring& ReceiveRing() { return receive_ring_; }
  void RingDoorbell() { transport_->OnDoorbell(node_.clock.Now()); }

  // They throw if there is no room.
  void Post(kabi::SendRequest request, std::span<const rxe_sge> sges);
  void PostReceive(uint64_t wr_id, std::span<const rxe_sge> sges);
  void MoveToError();
  void OnPacket(const wire::Packet& packet) { transport_->OnPacket({}, packet, node_.clock.Now()); }

  std::deque<ib_uverbs_wc> send_completions;
  std::deque<Received> receive_completions;
  std::vector<kabi::AsyncEvent> events;
  std::string explanations;

  // As many send completions as this overrun the CQ, which fails the QP.
  size_t overrun_at = SIZE_MAX;
  // When an unreliable packet may leave.
  std::function<Time(Time now)> pace = [](Time now) { return now; };
  // The disk: how long each range takes, and what happens when that time is over.
  std::function<Duration()> persist_delay = [] { return Duration(); };
  std::function<memory::Persisted(memory::UserRange)> persist = [](memory::UserRange) {
    return memory::Persisted::kYes;
  };

 private:
  wire::MutableBytes PacketBuffer() override { return packet_; }
  void Send(const wire::Route& route, size_t size, wire::FlushIcrc flush_icrc) override;
  void Release() override {}
  Time Pace(const Destination& /*destination*/, size_t /*payload_size*/, Time now) override {
    return pace(now);
  }
  std::optional<wire::Route> RouteOf(uint32_t /*address_handle*/) override { return std::nullopt; }
  SharedQueue* SharedQueueFor(uint32_t /*xrc_srq*/) override { return nullptr; }
  void Reply(const wire::Packet& reply, Urgency urgency) override;
  void CompleteSend(ib_uverbs_wc completion) override;
  void CompleteReceive(ib_uverbs_wc completion, bool solicited, uint32_t xrc_srq) override;
  void Raise(kabi::AsyncEvent event) override { events.push_back(event); }
  void WakeAt(Time deadline) override;
  void StartPersisting(memory::UserRange range) override;
  void Count(Counter counter) override { ++counters_[static_cast<size_t>(counter)]; }
  void Explain(std::string_view line, Line /*kind*/) override {
    explanations.append(line).append("\n");
  }

  Node& node_;
  Data send_memory_;
  Data receive_memory_;
  Ring send_ring_;
  Ring receive_ring_;
  Endpoint endpoint_;
  std::unique_ptr<Transport> transport_;
  Data packet_ = Data(wire::kMaxPacketSize);
  Time wake_at_ = kNever;
  std::array<uint64_t, kCounters> counters_{};
};

}  // namespace urxe::transport::sim

#endif  // URXE_EMULATOR_TRANSPORT_SIM_NODE_H_
