#include "emulator/process/event_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

namespace urxe::process {
namespace {

bool TakeSignal(const Fd& socket) { return recv(*socket, nullptr, 0, MSG_DONTWAIT) >= 0; }

}  // namespace

// Connected to itself, so that our descriptor and the program's both raise and clear it, with no
// regard to the O_NONBLOCK that they share.
Result<EventSocket> EventSocket::Create() {
  Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_un name{.sun_family = AF_UNIX};
  auto* address = reinterpret_cast<sockaddr*>(&name);
  socklen_t size = sizeof(name);
  if (!socket || bind(*socket, address, sizeof(name.sun_family)) != 0 ||
      getsockname(*socket, address, &size) != 0 || connect(*socket, address, size) != 0) {
    return Cannot("open an event descriptor");
  }
  // Some 64 events. To remove one, all must be taken out.
  const int room = 24 << 10;
  setsockopt(*socket, SOL_SOCKET, SO_SNDBUF, &room, sizeof(room));
  return EventSocket(std::move(socket));
}

bool EventSocket::Blocks() const { return (fcntl(*socket_, F_GETFL) & O_NONBLOCK) == 0; }

// One signal for each event, for edge-triggered epoll, as far as the socket has room.
void EventSocket::Show(size_t events) {
  // Whatever else found its way into the socket would keep a waiting reader spinning.
  while (events == 0 && signals_ == 0 && TakeSignal(socket_)) {
  }
  for (; signals_ > events; --signals_) TakeSignal(socket_);
  while (signals_ < events && send(*socket_, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1) ++signals_;
}

bool EventSocket::Send(std::span<const std::byte> event) {
  return send(*socket_, event.data(), event.size(), MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

bool EventSocket::Take(std::span<std::byte> event) {
  return recv(*socket_, event.data(), event.size(), MSG_DONTWAIT) >= 0;
}

void EventSocket::AfterForkInChild() {
  auto own = Create();
  if (own) fcntl(own->Socket(), F_SETFL, fcntl(*socket_, F_GETFL));
  socket_ = own ? std::move(own->socket_) : Fd();
  Show(std::exchange(signals_, 0));
}

}  // namespace urxe::process
