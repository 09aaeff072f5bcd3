#pragma once

#include <array>
#include <bitset>
#include <cstddef>

#include "emulator/fabric/pending_acks.h"
#include "emulator/net/fabric.h"
#include "emulator/net/faulty_link.h"
#include "emulator/transport/host.h"

namespace urxe::net {

// The packets that a process is about to send. An ACK that is sent alone, just before the program's
// own reply, doubles the round-trip time. So an ACK can be deferred, and waits in
// fabric::PendingAcks. Every call needs the shard's lock.
class TxQueue {
 public:
  TxQueue(Links& links, FaultyLink& faulty_link, fabric::PendingAcks& pending_acks)
      : links_(links),
        faulty_link_(faulty_link),
        page_(&pending_acks.pages[0]),
        spare_(&pending_acks.pages[1]) {}

  // Room for `count` packets. Deferred replies go first: on hardware a request completes before its
  // answer arrives, and programs count on that order.
  wire::MutableBytes Buffer(const wire::Route& route, wire::Qpn destination, uint8_t count) {
    QueueDeferred();
    if (!faulty_link_.IsBypassed()) return own_buffer_;
    const wire::MutableBytes buffer = links_.Buffer(route, destination);
    return count == 1 || HoldsTrain(buffer) ? buffer : own_buffer_;
  }
  // Queues what has been written to that buffer.
  void Send(const link::Frame& frame, wire::Qpn source) {
    if (frame.packet.data() != own_buffer_.data()) return links_.Queue(frame);
    faulty_link_.IsBypassed() ? QueueCopy(frame) : faulty_link_.Send(frame, source);
  }
  // Queues a frame that is not in a link's buffer, past the faults.
  void QueueCopy(link::Frame frame);

  bool IsFull() const {
    return page_->count.load(std::memory_order_relaxed) == fabric::PendingAcks::kCapacity;
  }
  // The queue must not be full. Returns false if the reply replaces a deferred one, which is then
  // never sent.
  bool Reply(const wire::Route& route, const wire::Packet& reply,
             transport::Network::Urgency urgency, wire::Qpn source);

  Links::Sent Transmit();

 private:
  static bool HoldsTrain(wire::Bytes buffer) { return buffer.size() >= wire::kMaxTrainSize; }

  void QueueReply(uint32_t index);
  void QueueDeferred();
  void PublishHeldReplies();

  Links& links_;
  // For a train that the link does not carry, and for the faulty link. There a link's buffer will
  // not do: a duplicate would overwrite it, and a ring's peer can write to it.
  std::array<std::byte, wire::kMaxTrainSize> own_buffer_;
  FaultyLink& faulty_link_;
  fabric::PendingAcks::Page* page_;
  fabric::PendingAcks::Page* spare_;
  std::array<wire::Qpn, fabric::PendingAcks::kCapacity> sources_{};
  std::bitset<fabric::PendingAcks::kCapacity> deferred_;
};

}  // namespace urxe::net
