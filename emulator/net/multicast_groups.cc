#include "emulator/net/multicast_groups.h"

#include <sys/epoll.h>

#include <array>

#include "emulator/link/udp_multicast.h"

namespace urxe::net {

Result<Fd> MulticastGroups::Join(const wire::Address& group) {
  if (!epoll_) epoll_ = Fd(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll_) return Cannot("watch multicast groups");
  auto socket = link::JoinMulticast(group, interface_, port_);
  if (!socket) return socket;
  if (!Watch(*socket)) return Cannot("watch the group");
  return socket;
}

bool MulticastGroups::Watch(const Fd& socket) const {
  epoll_event readable{EPOLLIN, {.fd = *socket}};
  return epoll_ctl(*epoll_, EPOLL_CTL_ADD, *socket, &readable) == 0;
}

void MulticastGroups::Rewatch() {
  if (!epoll_) return;
  epoll_ = Fd(epoll_create1(EPOLL_CLOEXEC));
  for (const auto& [address, group] : groups_) Watch(group.socket);
}

Result<> MulticastGroups::Attach(const wire::Address& group, wire::Qpn qpn,
                                 const Profile& profile) {
  if (Members(group).size() >= profile.max_mcast_qp_attach) {
    return Refuse(ENOMEM, "the group has reached max_mcast_qp_attach {}",
                  profile.max_mcast_qp_attach);
  }
  if (!groups_.contains(group)) {
    if (groups_.size() >= profile.max_mcast_grp) {
      return Refuse(ENOMEM, "the process has reached max_mcast_grp {}", profile.max_mcast_grp);
    }
    auto socket = Join(group);
    if (!socket) return Pass(socket);
    groups_[group].socket = std::move(*socket);
  }
  groups_[group].members.push_back(qpn);
  return {};
}

void MulticastGroups::Detach(const wire::Address& group, wire::Qpn qpn) {
  Group& left = groups_.at(group);
  std::erase(left.members, qpn);
  if (!left.members.empty()) return;
  epoll_ctl(*epoll_, EPOLL_CTL_DEL, *left.socket, nullptr);
  groups_.erase(group);
}

std::span<const wire::Qpn> MulticastGroups::Members(const wire::Address& group) const {
  const auto found = groups_.find(group);
  return found == groups_.end() ? std::span<const wire::Qpn>() : found->second.members;
}

bool MulticastGroups::Receive(link::UdpReceiver& receiver, link::Listener& listener) const {
  if (groups_.empty()) return false;
  std::array<epoll_event, 8> ready{};
  const int count = epoll_wait(*epoll_, ready.data(), ready.size(), 0);
  for (int i = 0; i < count; ++i) receiver.Receive(ready[i].data.fd, listener);
  return count > 0;
}

}  // namespace urxe::net
