#include "emulator/link/udp_multicast.h"

#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <climits>
#include <cstring>

#include "emulator/link/udp_receiver.h"

namespace urxe::link {
namespace {

template <typename Value>
bool SetOption(const Fd& socket, int level, int option, const Value& value) {
  return setsockopt(*socket, level, option, &value, sizeof(value)) == 0;
}

template <typename Address>
bool Bind(const Fd& socket, const Address& address) {
  return bind(*socket, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
}

bool JoinV4(const Fd& socket, const wire::Address& group, int interface, uint16_t port) {
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port)};
  std::memcpy(&address.sin_addr, &group.bytes[12], sizeof(address.sin_addr));
  return SetOption(socket, IPPROTO_IP, IP_PKTINFO, 1) && Bind(socket, address) &&
         SetOption(socket, IPPROTO_IP, IP_ADD_MEMBERSHIP,
                   ip_mreqn{address.sin_addr, {}, interface});
}

bool JoinV6(const Fd& socket, const wire::Address& group, int interface, uint16_t port) {
  sockaddr_in6 address{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  std::memcpy(&address.sin6_addr, group.bytes.data(), sizeof(address.sin6_addr));
  SetOption(socket, IPPROTO_UDP, UDP_NO_CHECK6_RX, 1);
  return SetOption(socket, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1) && Bind(socket, address) &&
         SetOption(socket, IPPROTO_IPV6, IPV6_JOIN_GROUP,
                   ipv6_mreq{address.sin6_addr, static_cast<unsigned>(interface)});
}

// It is bound to the group's address, which keeps it out of the fabric's numbered sockets.
Result<Fd> JoinMulticast(const wire::Address& group, int interface, uint16_t port) {
  Fd socket(::socket(group.IsV4() ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!socket) return Cannot("open a socket for the group");
  SetOption(socket, SOL_SOCKET, SO_RCVBUF, INT_MAX / 2);
  SetOption(socket, IPPROTO_UDP, UDP_GRO, 1);
  AskForHeaderFields(*socket);
  if (!SetOption(socket, SOL_SOCKET, SO_BINDTOIFINDEX, interface) ||
      !SetOption(socket, SOL_SOCKET, SO_REUSEPORT, 1) ||
      !(group.IsV4() ? JoinV4 : JoinV6)(socket, group, interface, port)) {
    return Cannot("join " + group.Text());
  }
  return socket;
}

}  // namespace

Result<> GroupSockets::Join(const Group& group) {
  if (!epoll_) epoll_ = Fd(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll_) return Cannot("watch multicast groups");
  auto socket = JoinMulticast(group.address, group.interface, port_);
  if (!socket) return Pass(socket);
  if (!Watch(*socket)) return Cannot("watch the group");
  sockets_[group] = std::move(*socket);
  return {};
}

void GroupSockets::Leave(const Group& group) {
  epoll_ctl(*epoll_, EPOLL_CTL_DEL, *sockets_.extract(group).mapped(), nullptr);
}

bool GroupSockets::Watch(const Fd& socket) const {
  epoll_event readable{EPOLLIN, {.fd = *socket}};
  return epoll_ctl(*epoll_, EPOLL_CTL_ADD, *socket, &readable) == 0;
}

void GroupSockets::Rewatch() {
  if (!epoll_) return;
  epoll_ = Fd(epoll_create1(EPOLL_CLOEXEC));
  for (const auto& [group, socket] : sockets_) Watch(socket);
}

bool GroupSockets::Receive(UdpReceiver& receiver, Listener& listener) const {
  if (sockets_.empty()) return false;
  std::array<epoll_event, 8> ready{};
  const int count = epoll_wait(*epoll_, ready.data(), ready.size(), 0);
  for (int i = 0; i < count; ++i) receiver.Receive(ready[i].data.fd, listener);
  return count > 0;
}

}  // namespace urxe::link
