// All that a QP's transport needs from outside. None of these calls may re-enter the transport.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string_view>

#include "emulator/memory/region.h"
#include "emulator/os/time.h"
#include "emulator/transport/counter.h"
#include "emulator/transport/memory_observer.h"
#include "emulator/transport/receive_queue.h"
#include "emulator/wire/echo.h"
#include "emulator/wire/grh.h"
#include "emulator/wire/icrc.h"
#include "emulator/wire/packet.h"
#include "kabi/uverbs.h"
#include "kabi/verbs.h"

namespace urxe::transport {

// An SRQ, as the QPs that take its receives see it.
class SharedQueue {
 public:
  virtual memory::Domain Domain() const = 0;
  // As ReceiveQueue::Take.
  virtual bool Take(ReceiveWqe& wqe) = 0;

 protected:
  ~SharedQueue() = default;
};

// Where an unreliable packet goes.
struct Destination {
  wire::Route route;
  wire::Qpn qpn;
};

// What a UD receive says about its sender.
struct Origin {
  std::optional<wire::Grh> grh;
  uint16_t lid = 0;
  uint8_t service_level = 0;
};

// The packets of one QP.
class Network {
 public:
  // Room for the payload of the packet or train that is sent next. Filling it saves a copy.
  virtual wire::MutableBytes PayloadRoom(const wire::Packet& headers, size_t size) = 0;
  // PayloadRoom must have come first.
  virtual void Send(const wire::Route& route, wire::Packet& packet, wire::FlushIcrc flush_icrc) = 0;
  // The queued packets leave now, and so survive the process.
  virtual void Transmit() = 0;

  // Replies carry no payload, and must reach the peer even if the process dies right after the
  // call. A deferred ACK is sent with the next packet; a newer ACK replaces it. A lazy one is
  // deferred too, and also waits a moment for that newer one.
  enum class Urgency { kNow, kDeferred, kLazy };
  virtual void Reply(wire::Packet& reply, Urgency urgency) = 0;

  // Reserves room for an unreliable packet. Returns `now`, or when to ask again if there is none.
  virtual Time Pace(const Destination& destination, size_t payload_size, Time now) = 0;
  // Empty unless the QP's PD has that address handle.
  virtual std::optional<wire::Route> RouteOf(uint32_t address_handle) = 0;
  virtual std::optional<wire::Route> RouteTo(const rxe_av& /*address*/) { return std::nullopt; }
  // As on RoCE, unless overridden. There Linux gives the IP version in place of the service level.
  virtual Origin OriginOf(const wire::Route& route, const wire::Packet& packet) {
    return {wire::GrhOf(route, packet), 0,
            route.source.IsV4() ? kabi::kWcOverIpv4 : kabi::kWcOverIpv6};
  }

  // These three are for a peer on the same fabric. An echo follows all that has been sent.
  virtual void SendEcho(const wire::Echo& echo) = 0;
  // Whether packets to or from the process that the echo is for are waiting to be read.
  virtual bool HasBacklog(const wire::Echo& echo) = 0;
  // This process's count of overflows. See wire::Echo.
  virtual uint32_t Overflows() = 0;

 protected:
  ~Network() = default;
};

// What the program sees of the QP: its CQs, its SRQ and its events.
class Queues {
 public:
  // The completion stands for `requests`: its own, and the unsignalled ones before it.
  virtual void CompleteSend(ib_uverbs_wc completion, uint32_t requests) = 0;
  virtual void CompleteReceive(ib_uverbs_wc completion, bool solicited, uint32_t xrc_srq) = 0;
  // Whether a whole SEND is to travel in the completion of that receive, and not to its buffers.
  virtual bool TakesMessage(uint64_t /*wr_id*/, wire::Bytes /*message*/) { return false; }
  virtual void Raise(kabi::AsyncEvent event) = 0;
  // The QP's SRQ; on XRC, the one of its domain with that number. Null if there is none.
  virtual SharedQueue* SharedQueueFor(uint32_t xrc_srq) = 0;
  // The QP is in SQE or ERR, and its queues have been flushed with errors.
  virtual void OnStopped() {}

 protected:
  ~Queues() = default;
};

// Calls the transport back later.
class Scheduler {
 public:
  // Asks for OnTimer at this time or earlier.
  virtual void WakeAt(Time deadline) = 0;
  // Asks for OnPersisted, once the range is on disk.
  virtual void StartPersisting(memory::DmaRange range) = 0;

 protected:
  ~Scheduler() = default;
};

// What --fault asks of the QP. It can change at any time.
class FaultSource {
 public:
  // Asked once for each send WQE: the status that it is to fail with, unsent.
  virtual std::optional<kabi::WcStatus> InjectedStatus() = 0;
  // Set while accesses to relaxed and unordered MRs are to be reordered.
  virtual std::optional<uint64_t> OrderingSeed() = 0;

 protected:
  ~FaultSource() = default;
};

// For the counters, --explain and `urxe crashtest`.
class Diagnostics {
 public:
  virtual void Count(Counter counter, uint32_t amount) = 0;
  void Count(Counter counter) { Count(counter, 1); }
  enum class Line { kCause, kConsequence };
  virtual void Explain(std::string_view line, Line kind) = 0;
  void Explain(std::string_view cause) { Explain(cause, Line::kCause); }
  // Null unless what peers do to memory is being recorded.
  virtual MemoryObserver* CurrentObserver() { return nullptr; }

 protected:
  ~Diagnostics() = default;
};

}  // namespace urxe::transport
