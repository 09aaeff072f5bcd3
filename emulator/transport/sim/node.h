// The production transport under a fake host.
#pragma once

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
class Srq;

// A process. All its QPs lead to one other process, and so share one Peer.
class Node {
 public:
  Node(Clock& time, size_t peer_socket_buffer, Receiver transmit)
      : clock(time), peer(peer_socket_buffer), transmit_(std::move(transmit)) {}

  void Add(wire::Qpn qpn, Qp& qp) { qps_[qpn] = &qp; }
  void Receive(const Datagram& datagram);

  // Runs the event once the process is not stalled.
  void At(Time when, std::function<void()> event) {
    clock.At(stall.Postpone(when), std::move(event));
  }

  void Send(Datagram datagram);
  // As on the device, a deferred ACK is sent before the next packet or after `ack_delay`. A newer
  // ACK of its QP replaces it.
  void Defer(const wire::Packet& reply);
  void Send(const wire::Echo& echo);

  Clock& clock;
  Peer peer;
  Profile profile = FullProfile();
  Usage usage{};
  memory::KeyTable keys;
  std::map<uint32_t, Srq*> srqs;
  Duration ack_delay{};
  Outage stall;
  std::function<uint32_t()> overflows = [] { return 0; };
  std::function<bool()> carries_trains = [] { return false; };  // Asked for each.
  std::function<bool()> has_backlog = [] { return false; };

 private:
  void SendDeferred();

  Receiver transmit_;
  std::map<wire::Qpn, Qp*> qps_;
  std::map<wire::Qpn, Datagram> deferred_;
};

class Srq final : public SharedQueue {
 public:
  Srq(Node& node, uint32_t depth);
  Srq(const Srq&) = delete;

  uint32_t Number() const { return number_; }
  uint32_t Size() const { return queue_.Size(); }
  uint32_t Room() const { return queue_.Capacity() - Size(); }
  // There must be room.
  void Post(uint64_t wr_id, std::span<const rxe_sge> sges);

  memory::Domain Domain() const override { return kDomain; }
  bool Take(ReceiveWqe& wqe) override { return queue_.Take(wqe); }

 private:
  uint32_t number_;
  Data memory_;
  ReceiveQueue queue_;
};

struct QpOptions {
  wire::Qpn qpn;  // At both ends.
  wire::Psn send_psn;
  wire::Psn receive_psn;
  uint32_t depth = 63;
  kabi::QpType type = kabi::QpType::kRc;
  Srq* srq = nullptr;
};

// A QP in RTS. What its transport tells the host is kept for the test to look at.
class Qp final : private Network,
                 private Queues,
                 private Scheduler,
                 private FaultSource,
                 private Diagnostics {
 public:
  static constexpr uint32_t kMaxSge = 4;
  static constexpr uint32_t kMaxInline = 300;    // More than the smallest MTU.
  static constexpr uint32_t kAddressHandle = 1;  // The only one.

  struct Received {
    ib_uverbs_wc completion;
    bool solicited;
    uint32_t xrc_srq;
  };

  Qp(Node& node, const QpOptions& options);

  Node& Owner() { return node_; }
  transport::Attributes& Attributes() { return endpoint_.attributes; }
  kabi::QpType Type() const { return endpoint_.type; }
  bool IsReliable() const { return endpoint_.IsReliable(); }
  wire::Psn SendPsn() const { return transport_->SendPsn(); }
  wire::Service Service() const { return endpoint_.Service(); }
  bool Failed() const { return endpoint_.Failed(); }
  uint64_t Counted(Counter counter) const { return counters_[static_cast<size_t>(counter)]; }

  // The rings as the stock provider sees them, which fills entries itself.
  Ring& SendRing() { return send_ring_; }
  Ring& ReceiveRing() { return receive_ring_; }
  void RingDoorbell() {
    endpoint_.send_queue.Admit(endpoint_.send_queue.Offered());
    transport_->OnDoorbell(node_.clock.Now());
  }

  // They throw if there is no room.
  void Post(kabi::SendRequest request, std::span<const rxe_sge> sges);
  void PostReceive(uint64_t wr_id, std::span<const rxe_sge> sges);
  void MoveToError();
  void OnPacket(const wire::Packet& packet);
  void OnEcho(const wire::Echo& echo);

  std::deque<ib_uverbs_wc> send_completions;
  std::deque<Received> receive_completions;
  std::vector<kabi::AsyncEvent> events;
  std::string explanations;
  Time last_response_at;

  // Called at the first moment that a program could see the completion.
  std::function<void()> on_send_completion = [] {};
  std::function<void()> on_receive_completion = [] {};
  // Called before the transport has the packet.
  std::function<void(const wire::Packet&)> on_request = [](const wire::Packet&) {};
  std::function<std::optional<kabi::WcStatus>()> inject = [] { return std::nullopt; };

  // Turns on the ordering fault.
  std::optional<uint64_t> ordering_seed;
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
  wire::MutableBytes PayloadRoom(const wire::Packet& /*headers*/, size_t size) override {
    return std::span(payload_).first(size);
  }
  void Send(const wire::Route& route, wire::Packet& packet, wire::FlushIcrc flush_icrc) override;
  void Transmit() override {}
  Time Pace(const Destination& /*destination*/, size_t /*payload_size*/, Time now) override {
    return pace(now);
  }
  std::optional<wire::Route> RouteOf(uint32_t address_handle) override {
    return address_handle == kAddressHandle ? std::optional(wire::Route{}) : std::nullopt;
  }
  SharedQueue* SharedQueueFor(uint32_t xrc_srq) override;
  void Reply(wire::Packet& reply, Urgency urgency) override;
  void SendEcho(const wire::Echo& echo) override { node_.Send(echo); }
  bool HasBacklog(const wire::Echo& /*echo*/) override { return node_.has_backlog(); }
  uint32_t Overflows() override { return node_.overflows(); }
  void CompleteSend(ib_uverbs_wc completion, uint32_t requests) override;
  void CompleteReceive(ib_uverbs_wc completion, bool solicited, uint32_t xrc_srq) override;
  void Raise(kabi::AsyncEvent event) override { events.push_back(event); }
  std::optional<kabi::WcStatus> InjectedStatus() override { return inject(); }
  std::optional<uint64_t> OrderingSeed() override { return ordering_seed; }
  void WakeAt(Time deadline) override;
  void StartPersisting(memory::DmaRange range) override;
  void Count(Counter counter, uint32_t amount) override {
    counters_[static_cast<size_t>(counter)] += amount;
  }
  void Explain(std::string_view line, Line /*kind*/) override {
    explanations.append(line).append("\n");
  }

  Node& node_;
  Srq* srq_;
  Data send_memory_;
  Data receive_memory_;
  Ring send_ring_;
  Ring receive_ring_;
  Endpoint endpoint_;
  std::unique_ptr<Transport> transport_;
  Data payload_ = Data(wire::kMaxTrainPayload);
  Time wake_at_ = kNever;
  std::array<uint64_t, kCounters> counters_{};
};

}  // namespace urxe::transport::sim
