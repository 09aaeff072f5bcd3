// The interfaces through which a process reaches the network.
#pragma once

#include <poll.h>

#include <memory>
#include <vector>

#include "emulator/fabric/broker_client.h"
#include "emulator/link/frame.h"
#include "emulator/os/time.h"

namespace urxe::net {

using Clock = Time (*)();

// How full the buffers of this host's receivers are. A receiver is named by a range of its QPNs.
class Backlogs {
 public:
  virtual link::Backlog BacklogOf(uint32_t range) = 0;
  // The caller is about to send that many bytes there, which no ACK will account for.
  virtual void Expect(uint32_t range, uint32_t bytes) = 0;
  // Asks for the backlog to be measured soon: the estimate still counts packets that were lost.
  virtual void Measure(uint32_t range) = 0;

 protected:
  ~Backlogs() = default;
};

// How a process's packets travel. Every call needs the shard's lock, and none of them waits.
class Links : public Backlogs {
 public:
  class Listener : public link::Listener {
   public:
    virtual void OnStale(wire::CommId connection) = 0;
    virtual void OnBrokerKilled() = 0;

   protected:
    ~Listener() = default;
  };
  struct Sent {
    size_t refused;
    size_t through_rings;
  };

  virtual ~Links() = default;

  // Returns a buffer for a packet, or for a train if it is that large. If the packet goes to
  // another destination, Queue may copy it.
  virtual wire::MutableBytes Buffer(const wire::Route& route, wire::Qpn destination) = 0;
  // The packet may be in that buffer. A train must be.
  virtual void Queue(const link::Frame& frame) = 0;
  virtual bool HasQueued() const = 0;
  // Sends the queued packets. The result covers all packets since the last call.
  virtual Sent Transmit() = 0;

  // Takes a batch, and returns whether there was one. A `polling` caller will call again soon.
  virtual bool Receive(Listener& listener, Time now, bool polling) = 0;
  // Readable when the broker has events. -1 if the links have no broker.
  virtual int EventDescriptor() const = 0;
  virtual void ReadEvents(Listener& listener) = 0;
  // Adds the descriptors that packets make readable. False if packets are waiting that those
  // descriptors do not show.
  virtual bool Sleep(std::vector<pollfd>& watched) = 0;
  virtual void WakeUp() {}
  // One of the process's descriptors has got another number.
  virtual void OnRenumbered() {}

  // The size of the buffer that packets to this range must fit, as far as that can be known.
  virtual size_t RoomAt(uint32_t range) const = 0;
  // Whether packets wait to be read, by that range's process or by this one. False if the broker
  // has been killed, since nobody then drains the sockets of dead processes.
  virtual bool HasBacklog(uint32_t range) = 0;
  // As in wire::Echo.
  virtual uint32_t Overflows(uint32_t peer_range) const = 0;

  virtual void AddRange(fabric::Response range) = 0;
  virtual Result<> JoinGroup(const link::Group& group) = 0;
  virtual void LeaveGroup(const link::Group& group) = 0;
};

// A process's access to the broker, the links and the clock. SocketFabric is the real one, and unit
// tests use MemoryFabric.
class Fabric {
 public:
  struct Membership {
    std::unique_ptr<fabric::BrokerCalls> broker;
    std::unique_ptr<Links> links;
    uint32_t first_range;  // The links have it already.
  };

  virtual Clock GetClock() const = 0;
  // Waits for the broker, so call it with the process's lock released. Each shard is a member. A
  // later one joins through the `first`, which is otherwise null.
  virtual Result<Membership> Join(fabric::BrokerCalls* first) = 0;
  // Shows a table of records to `rdma resource`, until the result is closed. It never waits.
  virtual Result<Fd> Publish(int records) = 0;
  // Between these two, Join and Publish must work even if the process changes its user.
  virtual void Open() {}
  virtual void Close() {}

 protected:
  ~Fabric() = default;
};

}  // namespace urxe::net
