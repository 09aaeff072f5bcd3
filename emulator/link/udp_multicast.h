#pragma once

#include <cstdint>
#include <map>

#include "emulator/link/udp_receiver.h"
#include "emulator/os/fd.h"
#include "emulator/os/result.h"
#include "emulator/wire/address.h"

namespace urxe::link {

// A socket for each IP multicast group that a process is in.
class GroupSockets {
 public:
  explicit GroupSockets(uint16_t port) : port_(port) {}

  Result<> Join(const Group& group);
  void Leave(const Group& group);

  // Readable while any group has packets; -1 until there has been a group.
  int Descriptor() const { return *epoll_; }
  // As UdpReceiver::Receive.
  bool Receive(UdpReceiver& receiver, Listener& listener) const;
  // A descriptor has got another number.
  void Rewatch();

 private:
  bool Watch(const Fd& socket) const;

  uint16_t port_;
  Fd epoll_;
  std::map<Group, Fd> sockets_;
};

}  // namespace urxe::link
