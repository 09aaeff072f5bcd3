#pragma once

#include <poll.h>

#include <cstdint>
#include <list>
#include <memory>
#include <vector>

#include "emulator/broker/cm_router.h"
#include "emulator/broker/pending_sender.h"
#include "emulator/broker/registry.h"
#include "emulator/broker/ring_allocator.h"
#include "emulator/broker/socket_pool.h"
#include "emulator/fabric/backlogs.h"
#include "emulator/fabric/protocol.h"
#include "emulator/fabric/qp_directory.h"
#include "emulator/link/udp_receiver.h"
#include "emulator/os/mapping.h"

namespace urxe::broker {

// Owns a fabric's UDP port and rdma_cm's ports, lends its members sockets, and sends the pending
// ACKs and CM messages of those that die. It is not on the data path.
class Broker {
 public:
  static Result<std::unique_ptr<Broker>> Open(fabric::FabricId place);
  Broker(uint16_t port, Fd listener, Registry registry, SocketPool pool,
         link::UdpReceiver receiver);

  // Returns when the last member has left, and its peers have been told.
  void Serve(Fd first_member);

 private:
  struct Member {
    Fd connection;
    uint64_t process;  // The same for the shards of one.
    Fd events;
    std::vector<uint32_t> ranges;
    Mapping pending_acks;
    Mapping disconnects;
    bool has_directory = false;
    fabric::ShmPeer shm_peer = fabric::ShmPeer::kNone;
  };

  void Wait(std::vector<pollfd>& watched) const;
  void AddMember(Fd connection, uint64_t process = 0);
  void HandleRequest(Member& member);
  Result<fabric::Response> Execute(Member& member, const fabric::Request& request);
  void SendRing(const Member& writer, fabric::ShmPeer reader);
  uint32_t BacklogOf(uint32_t range) const;
  void Measure(uint32_t range);
  void SendEventTo(CmRouter::Member member, const fabric::Event& event) const;
  void OnMemberExit(const Member& member);

  uint16_t port_;
  // Closed after the pool: a successor that can take the name also finds the port free.
  Fd listener_;
  Registry registry_;
  SocketPool pool_;
  link::UdpSender sender_;
  link::UdpReceiver receiver_;
  CmRouter cm_router_;
  PendingSender pending_sender_{sender_};
  RingAllocator rings_;
  FabricMemory<fabric::Backlogs> backlogs_;
  FabricMemory<fabric::QpDirectory> qp_directory_;
  std::list<Member> members_;
  uint64_t processes_ = 0;
};

}  // namespace urxe::broker
