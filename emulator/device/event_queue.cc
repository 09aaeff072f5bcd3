#include "emulator/device/event_queue.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

namespace urxe::device {
namespace {

// Connected to itself, so that our descriptor and the program's both raise and clear it, with no
// regard to the O_NONBLOCK that they share.
Result<Fd> OpenSignalSocket() {
  Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_un name{.sun_family = AF_UNIX};
  auto* address = reinterpret_cast<sockaddr*>(&name);
  socklen_t size = sizeof(name);
  if (!socket || bind(*socket, address, sizeof(name.sun_family)) != 0 ||
      getsockname(*socket, address, &size) != 0 || connect(*socket, address, size) != 0) {
    return Cannot("open an event descriptor");
  }
  return socket;
}

bool TakeSignal(const Fd& socket) { return recv(*socket, nullptr, 0, MSG_DONTWAIT) >= 0; }

}  // namespace

Result<std::shared_ptr<EventQueue>> EventQueue::Create() {
  auto socket = OpenSignalSocket();
  if (!socket) return Pass(socket);
  return std::make_shared<EventQueue>(std::move(*socket));
}

void EventQueue::Push(Event event) {
  events_.push_back(event);
  MatchSignalsToEvents();
}

std::optional<EventQueue::Event> EventQueue::Pop() {
  if (events_.empty()) {
    // Whatever else found its way into the socket would keep a waiting reader spinning.
    while (TakeSignal(socket_)) {
    }
    return std::nullopt;
  }
  const Event event = events_.front();
  events_.pop_front();
  ++event.source->reported;
  MatchSignalsToEvents();
  return event;
}

void EventQueue::Forget(const Source& source) {
  std::erase_if(events_, [&](const Event& event) { return event.source == &source; });
  MatchSignalsToEvents();
}

// One signal for each event, for edge-triggered epoll, as far as the socket has room.
void EventQueue::MatchSignalsToEvents() {
  for (; signals_ > events_.size(); --signals_) TakeSignal(socket_);
  while (signals_ < events_.size() && send(*socket_, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1)
    ++signals_;
}

void EventQueue::AfterForkInChild() {
  auto socket = OpenSignalSocket();
  if (socket) fcntl(**socket, F_SETFL, fcntl(*socket_, F_GETFL));
  socket_ = socket ? std::move(*socket) : Fd();
  signals_ = 0;
  MatchSignalsToEvents();
}

}  // namespace urxe::device
