// The calls on sockets, for NETLINK_RDMA. The host's kernel never sees those, which hides its
// devices.
#include <sys/socket.h>

#include <linux/netlink.h>

#include "emulator/preload/hook.h"
#include "emulator/preload/transfer.h"

namespace urxe::preload {
namespace {

using kernel::Emulator;

template <typename Real>
ssize_t SendTo(int fd, const void* buffer, size_t size, const sockaddr* to, socklen_t to_size,
               Real real) {
  const auto emulated = [&](const Emulator& emulator) {
    iovec part{const_cast<void*>(buffer), size};
    const msghdr message{const_cast<sockaddr*>(to), to_size, &part, 1};
    return emulator.netlink.send(fd, &message);
  };
  return Transfer(fd, emulated, real);
}

template <typename Real>
ssize_t ReceiveFrom(int fd, void* buffer, size_t size, int flags, sockaddr* from,
                    socklen_t* from_size, Real real) {
  const auto emulated = [&](const Emulator& emulator) {
    const bool named = from != nullptr && from_size != nullptr;
    iovec part{buffer, size};
    msghdr message{named ? from : nullptr, named ? *from_size : 0, &part, 1};
    const long result = emulator.netlink.receive(fd, &message, flags);
    if (result >= 0 && named) *from_size = message.msg_namelen;
    return result;
  };
  return Transfer(fd, emulated, real);
}

}  // namespace

URXE_HOOK(int, socket, (int domain, int type, int protocol)) {
  if (domain != AF_NETLINK || protocol != NETLINK_RDMA || RunDirectory() == nullptr)
    return next_socket(domain, type, protocol);
  const Emulator* emulator = LoadEmulator();
  return static_cast<int>(
      AsLibcResult(emulator != nullptr ? emulator->netlink.open(type) : -EPROTONOSUPPORT));
}

URXE_HOOK(int, bind, (int fd, const sockaddr* address, socklen_t size)) {
  return static_cast<int>(Transfer(
      fd, [&](const Emulator& emulator) { return emulator.netlink.bind(fd, address, size); },
      [&] { return next_bind(fd, address, size); }));
}

URXE_HOOK(int, connect, (int fd, const sockaddr* address, socklen_t size)) {
  return static_cast<int>(Transfer(
      fd, [&](const Emulator& emulator) { return emulator.netlink.connect(fd, address, size); },
      [&] { return next_connect(fd, address, size); }));
}

URXE_HOOK(int, getsockname, (int fd, sockaddr* address, socklen_t* size)) {
  return static_cast<int>(Transfer(
      fd, [&](const Emulator& emulator) { return emulator.netlink.get_name(fd, address, size); },
      [&] { return next_getsockname(fd, address, size); }));
}

// The socket behind the descriptor takes those of SOL_SOCKET, such as a timeout.
URXE_HOOK(int, setsockopt, (int fd, int level, int name, const void* value, socklen_t size)) {
  const auto emulated = [&](const Emulator& emulator) {
    return level == SOL_NETLINK ? emulator.netlink.set_option(fd, name, value, size)
                                : kernel::kNotOurs;
  };
  return static_cast<int>(
      Transfer(fd, emulated, [&] { return next_setsockopt(fd, level, name, value, size); }));
}

URXE_HOOK(ssize_t, sendmsg, (int fd, const msghdr* message, int flags)) {
  return Transfer(
      fd, [&](const Emulator& emulator) { return emulator.netlink.send(fd, message); },
      [&] { return next_sendmsg(fd, message, flags); });
}

URXE_HOOK(ssize_t, sendto,
          (int fd, const void* buffer, size_t size, int flags, const sockaddr* to,
           socklen_t to_size)) {
  return SendTo(fd, buffer, size, to, to_size,
                [&] { return next_sendto(fd, buffer, size, flags, to, to_size); });
}

URXE_HOOK(ssize_t, send, (int fd, const void* buffer, size_t size, int flags)) {
  return SendTo(fd, buffer, size, nullptr, 0, [&] { return next_send(fd, buffer, size, flags); });
}

URXE_HOOK(ssize_t, recvmsg, (int fd, msghdr* message, int flags)) {
  return Transfer(
      fd, [&](const Emulator& emulator) { return emulator.netlink.receive(fd, message, flags); },
      [&] { return next_recvmsg(fd, message, flags); });
}

URXE_HOOK(ssize_t, recvfrom,
          (int fd, void* buffer, size_t size, int flags, sockaddr* from, socklen_t* from_size)) {
  return ReceiveFrom(fd, buffer, size, flags, from, from_size,
                     [&] { return next_recvfrom(fd, buffer, size, flags, from, from_size); });
}

URXE_HOOK(ssize_t, __recvfrom_chk,
          (int fd, void* buffer, size_t size, size_t room, int flags, sockaddr* from,
           socklen_t* from_size)) {
  return EmulatorFor(fd) != nullptr && size <= room
             ? Hookrecvfrom(fd, buffer, size, flags, from, from_size)
             : next___recvfrom_chk(fd, buffer, size, room, flags, from, from_size);
}

URXE_HOOK(ssize_t, recv, (int fd, void* buffer, size_t size, int flags)) {
  return ReceiveFrom(fd, buffer, size, flags, nullptr, nullptr,
                     [&] { return next_recv(fd, buffer, size, flags); });
}

URXE_HOOK(ssize_t, __recv_chk, (int fd, void* buffer, size_t size, size_t room, int flags)) {
  return EmulatorFor(fd) != nullptr && size <= room
             ? Hookrecv(fd, buffer, size, flags)
             : next___recv_chk(fd, buffer, size, room, flags);
}

ssize_t AwaitSignal(int fd) {
  char signal = 0;
  return next_recv(fd, &signal, size_t{1}, MSG_PEEK);
}

}  // namespace urxe::preload
