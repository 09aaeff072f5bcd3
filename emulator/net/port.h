#pragma once

#include <map>
#include <memory>
#include <utility>

#include "emulator/net/pacer.h"
#include "emulator/net/tx_queue.h"
#include "emulator/transport/peer.h"

namespace urxe::net {

// A process's end of its host's network. QPs queue packets here, and the engine moves them in
// batches. Between them and the links lie the run's faults, its capture and its counters.
//
// Every call needs the shard's lock, and none of them waits.
class Port final : private Links::Listener {
 public:
  using Urgency = transport::Network::Urgency;

  // Receives the packets and the broker's events.
  class Client : public Links::Listener {
   public:
    virtual void OnEcho(const wire::Route& route, const wire::Echo& echo) = 0;

   protected:
    ~Client() = default;
  };
  // A QP, and the port that counts its packets.
  struct Sender {
    run::PortState& port;
    wire::Qpn qpn;
  };

  // `pending_acks` holds a fabric::PendingAcks.
  Port(Links& links, Clock clock, Client& client, run::RunState& run, run::HostState& host,
       const run::RunDirectory& directory, Mapping pending_acks);

  // Room for a packet or a train. Send queues what was written there.
  wire::MutableBytes Buffer(const Sender& sender, const wire::Route& route, wire::Qpn destination,
                            uint8_t count = 1) {
    CountFor(sender.port);
    return tx_queue_.Buffer(route, destination, count);
  }
  // `bytes` is what the frame's packets add up to.
  void Send(const Sender& sender, const link::Frame& frame, size_t bytes) {
    OnSent(frame.count, bytes);
    tx_queue_.Send(frame, sender.qpn);
  }
  // As transport::Network::Reply.
  void Reply(const Sender& sender, const wire::Route& route, const wire::Packet& reply,
             Urgency urgency);
  // Sends the queued packets. With kDeferred, ACKs go on waiting if there is no other packet.
  void Transmit(Urgency urgency = Urgency::kNow);
  // As Transmit, but lazy ACKs go on waiting until they are due. The caller will call again soon.
  void TransmitDue(Time now) { Transmit(now >= acks_due_ ? Urgency::kNow : Urgency::kDeferred); }
  // Sends the queued packets and then the echo, which bypasses faults, capture and counters.
  void SendEcho(const wire::Route& route, const wire::Echo& echo);
  // As transport::Network::HasBacklog, for the echo that is about to be sent again.
  bool HasBacklog(const wire::Route& route, const wire::Echo& echo);

  bool IsCaptured() const { return faulty_link_.IsCaptured(); }

  // As those of Links.
  bool Receive(Time now, bool polling) { return links_.Receive(*this, now, polling); }
  void ReadEvents() { links_.ReadEvents(*this); }

  // Packets that a fault has delayed need OnTimer by the deadline.
  Time Deadline() const { return faulty_link_.HasDelayed() ? faulty_link_.Deadline() : kNever; }
  void OnTimer(Time now) {
    if (faulty_link_.HasDelayed()) faulty_link_.OnTimer(now);
  }
  // Sends the delayed packets at once. On a real network they would outlive their sender.
  void Close();

  // Flow control, for UC and UD as transport::Network::Pace, and for RC.
  Time Pace(const transport::Destination& destination, size_t payload_size, Time now);
  std::shared_ptr<transport::Peer> PeerAt(const wire::Address& address, wire::Qpn qpn);

 private:
  void OnFrame(const link::Frame& frame) override;
  void OnStale(wire::CommId connection) override { client_.OnStale(connection); }
  void OnBrokerKilled() override { client_.OnBrokerKilled(); }

  // The links count for no particular port, so the previous port's packets are sent first.
  void CountFor(run::PortState& port) {
    if (&port == counting_) return;
    Transmit();
    counting_ = &port;
  }
  void OnSent(size_t packets, size_t bytes) {
    sent_ += packets;
    sent_bytes_ += bytes;
  }
  void Count(transport::Counter counter, uint64_t amount);

  Links& links_;
  Clock clock_;
  Client& client_;
  run::RunState& run_;
  run::HostState& host_;
  Mapping pending_acks_;
  FaultyLink faulty_link_;
  TxQueue tx_queue_;
  Pacer pacer_{links_, [this] { Transmit(); }};
  std::map<std::pair<wire::Address, uint32_t>, std::weak_ptr<transport::Peer>> peers_;
  Time acks_due_ = kNever;
  run::PortState* counting_;
  size_t stripe_ = getpid();
  // Added up for each batch. An atomic addition for each packet would wait until its bytes have
  // reached a ring.
  uint64_t sent_ = 0;
  uint64_t sent_bytes_ = 0;
};

}  // namespace urxe::net
