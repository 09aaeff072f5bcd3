#ifndef URXE_EMULATOR_NET_MULTICAST_GROUPS_H_
#define URXE_EMULATOR_NET_MULTICAST_GROUPS_H_

#include <map>
#include <span>
#include <vector>

#include "emulator/link/udp_receiver.h"
#include "emulator/os/fd.h"
#include "emulator/profile/profile.h"
#include "emulator/wire/numbers.h"

namespace urxe::net {

// The groups that a process's QPs are attached to. Each is an IP multicast group.
class MulticastGroups {
 public:
  MulticastGroups(int interface, uint16_t port) : interface_(interface), port_(port) {}

  // The QP must not be attached yet.
  Result<> Attach(const wire::Address& group, wire::Qpn qpn, const Profile& profile);
  // It must be.
  void Detach(const wire::Address& group, wire::Qpn qpn);
  std::span<const wire::Qpn> Members(const wire::Address& group) const;

  size_t Count() const { return groups_.size(); }

  // Readable while any group has packets; -1 until there has been a group.
  int Readiness() const { return *epoll_; }
  // As UdpReceiver::Receive.
  bool Receive(link::UdpReceiver& receiver, link::Listener& listener) const;
  // A descriptor has got another number.
  void Rewatch();

 private:
  struct Group {
    Fd socket;
    std::vector<wire::Qpn> members;
  };

  Result<Fd> Join(const wire::Address& group);
  bool Watch(const Fd& socket) const;

  int interface_;
  uint16_t port_;
  Fd epoll_;
  std::map<wire::Address, Group> groups_;
};

}  // namespace urxe::net

#endif  // URXE_EMULATOR_NET_MULTICAST_GROUPS_H_
