#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "emulator/fabric/broker_client.h"
#include "emulator/fabric/shm_directory.h"
#include "emulator/link/shm_ring.h"
#include "emulator/link/udp_sender.h"

namespace urxe::fabric {

// A process's rings to and from the other ShmPeers. The first packet that could take a ring asks
// the broker for it. Until both ends have the ring, and wherever that fails, packets go by UDP.
//
// A sleeping reader waits on its socket, so it is woken by a datagram. Every call needs the
// shard's lock.
class Rings {
 public:
  static bool IsWakeUp(wire::Bytes packet);

  Rings(BrokerCalls& broker, Mapping directory, link::UdpSender& udp)
      : broker_(broker), directory_(std::move(directory)), udp_(udp) {}

  // The broker has sent a ring.
  void AddOutward(ShmPeer reader, Mapping ring);
  void AddInward(ShmPeer writer, Mapping ring);

  bool IsShmPeer(uint32_t range) const { return ShmPeerOf(range) != ShmPeer::kNone; }
  // The ring that packets to the range are taking, or null.
  const link::RingWriter* InUse(uint32_t range) const;

  // The ring to the process that has the range, or null. The route must end on this host.
  link::RingWriter* To(uint32_t range, const wire::Route& route);
  bool OwesWakeUps() const { return !written_.empty(); }
  // Queues a wake-up for each reader that needs one.
  void WakeReaders();

  // Takes a little from each ring, and returns whether there was any. Before a ring's first packet
  // it calls `read_sockets`, for what the writer sent earlier.
  bool Receive(link::Listener& listener, const std::function<void()>& read_sockets);
  // Takes all that the rings in use hold.
  void Drain(link::Listener& listener);
  bool AnyToRead() const { return !inward_.empty(); }
  // Asks for wake-ups. False if something has come already.
  bool Sleep();
  void WakeUp();

 private:
  struct Outward {
    std::optional<link::RingWriter> ring;
    ShmPeer reader;
    wire::Route route;  // For wake-ups.
    bool requested = false;
    bool in_use = false;
    bool written = false;
  };
  struct Inward {
    link::RingReader ring;
    ShmPeer writer;
    bool in_use = false;
  };

  const ShmDirectory& Directory() const { return directory_.As<ShmDirectory>(); }
  ShmPeer ShmPeerOf(uint32_t range) const { return Directory().shm_peers[range]; }
  void DropDeadPeers();

  BrokerCalls& broker_;
  Mapping directory_;
  link::UdpSender& udp_;
  std::unordered_map<ShmPeer, Outward> outward_;
  Outward* latest_ = nullptr;
  std::vector<Outward*> written_;  // Since the last wake-ups.
  std::vector<Inward> inward_;
  std::optional<uint32_t> changes_reviewed_;
  bool asleep_ = true;
};

}  // namespace urxe::fabric
