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
// fabric::PendingAcks. Every call needs the process's lock.
class TxQueue {
 public:
  TxQueue(Links& links, FaultyLink& faulty_link, fabric::PendingAcks& pending_acks)
      : links_(links),
        faulty_link_(faulty_link),
        page_(&pending_acks.pages[0]),
        spare_(&pending_acks.pages[1]) {}

  // As Links::Buffer. Deferred replies go first: on hardware a request completes before its answer
  // arrives, and programs count on that order.
  wire::MutableBytes Buffer(const wire::Route& route, wire::Qpn destination) {
    QueueDeferred();
    return buffer_ =
               faulty_link_.IsBypassed() ? links_.Buffer(route, destination) : for_faulty_link_;
  }
  // Queues the packet that has been written to that buffer.
  void Send(const wire::Route& route, size_t size, wire::FlushIcrc flush_icrc, wire::Qpn source) {
    const link::Frame frame{route, buffer_.first(size), flush_icrc};
    buffer_.data() == for_faulty_link_.data() ? faulty_link_.Send(frame, source)
                                              : links_.Queue(frame);
  }

  bool IsFull() const {
    return page_->count.load(std::memory_order_relaxed) == fabric::PendingAcks::kCapacity;
  }
  // The queue must not be full. Returns false if the reply replaces a deferred one, which is then
  // never sent.
  bool Reply(const wire::Route& route, const wire::Packet& reply,
             transport::Network::Urgency urgency, wire::Qpn source);

  Links::Sent Transmit();

 private:
  void QueueReply(uint32_t index);
  void QueueDeferred();
  void PublishHeldReplies();

  Links& links_;
  wire::MutableBytes buffer_;
  // A link's buffer will not do: a duplicate would overwrite it, and a ring's peer can write to it.
  std::array<std::byte, wire::kMaxPacketSize> for_faulty_link_;
  FaultyLink& faulty_link_;
  fabric::PendingAcks::Page* page_;
  fabric::PendingAcks::Page* spare_;
  std::array<wire::Qpn, fabric::PendingAcks::kCapacity> sources_{};
  std::bitset<fabric::PendingAcks::kCapacity> deferred_;
};

}  // namespace urxe::net
