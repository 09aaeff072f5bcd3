#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "emulator/transport/endpoint.h"

namespace urxe::transport {

// Why the responder does not carry out a request.
struct Fault {
  // Empty if no receive is posted, which is answered with an RNR NAK.
  std::optional<wire::Nak> nak;
  std::string cause;
  // Set if the receive that the message has taken is to blame, and reports it.
  std::optional<kabi::WcStatus> receive_status;
};

// A READ is answered in bursts of this many packets. Our own requester asks for no more at once,
// but others may ask for gigabytes.
inline constexpr uint32_t kReadBurstPackets = 64;

template <typename T = void>
using Verdict = tl::expected<T, Fault>;

// Checks requests and applies them to memory. It gets each request once, and in order.
class Executor {
 public:
  explicit Executor(Endpoint& qp) : qp_(qp) {}

  // The checks that come first for every request packet.
  Verdict<> Admit(const wire::Packet& request) const;

  // Stores one packet or train of a SEND or a WRITE.
  Verdict<> Place(const wire::Packet& request);
  // The same for a UD packet, which follows the GRH.
  Verdict<> PlaceDatagram(const wire::Route& route, const wire::Packet& request);
  // Ends the message whose last packet has been placed, with its completion if it has one.
  void Finish(const wire::Packet& last);
  // Ends a message that is cut off. Its receive, if it has one, completes with this status.
  void Abandon(kabi::WcStatus status);

  // Forgets a message that is cut off. Its receive, if it has one, waits for the next.
  void Discard();

  // Whether the request must not be carried out before the reorderer has applied the accesses that
  // it holds back.
  bool WaitsForLanding(const wire::Packet& request) const;
  // Whether it is a READ that is left to the reorderer.
  bool IsUnorderedRead(const wire::Packet& request) const;
  // As Reorderer::Load.
  Verdict<std::shared_ptr<const Reorderer::Data>> ReadUnordered(const wire::Packet& request) const;

  Verdict<> CheckRead(const wire::Packet& request) const;
  Verdict<> Read(uint32_t xrc_srq, uint32_t rkey, uint64_t address, wire::MutableBytes to) const;
  // Returns the original value.
  Verdict<uint64_t> Atomic(const wire::Packet& request) const;
  Verdict<> AtomicWrite(const wire::Packet& request) const;
  // Returns what is still to be written to disk, which may be nothing.
  Verdict<memory::DmaRange> Flush(const wire::Packet& request) const;

 private:
  // The SEND or WRITE that is arriving.
  struct Message {
    wire::Operation operation;
    uint32_t xrc_srq;
    uint64_t placed = 0;
    uint64_t address = 0;  // Of a WRITE.
    uint32_t rkey = 0;
    uint32_t length = 0;
    bool has_grh = false;  // Of a datagram.
    uint8_t service_level = 0;
    uint16_t source_lid = 0;
  };

  Verdict<> CheckPayloadSize(const wire::Packet& request) const;
  // Returns the PD of its buffers.
  Verdict<memory::Domain> TakeReceive(uint32_t xrc_srq);
  Verdict<> Scatter(memory::Domain domain, const Payload& payload) const;
  Verdict<> Invalidate(const wire::Packet& request) const;
  // Where the packet's payload goes.
  Verdict<memory::DmaRange> CheckWrite(const Message& message, const wire::Packet& request) const;
  Verdict<> PlaceWrite(const Message& message, const wire::Packet& request) const;
  MemoryAccess AccessOf(const wire::Packet& request, memory::DmaRange range) const;
  void ObserveAtomic(MemoryObserver& observer, const wire::Packet& request,
                     memory::DmaRange word) const;
  memory::Accessor Peer(uint32_t xrc_srq, uint32_t paging) const;
  Verdict<memory::DmaRange> Resolve(const wire::Packet& request, uint64_t length) const;

  Endpoint& qp_;
  std::optional<Message> message_;
  ReceiveWqe receive_;
  // Where the receive is from, if one has been taken.
  struct Source {
    memory::Domain domain;
    uint32_t xrc_srq;
  };
  std::optional<Source> taken_;
};

}  // namespace urxe::transport
