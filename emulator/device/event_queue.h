#ifndef URXE_EMULATOR_DEVICE_EVENT_QUEUE_H_
#define URXE_EMULATOR_DEVICE_EVENT_QUEUE_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "emulator/os/fd.h"
#include "emulator/os/result.h"

namespace urxe::device {

// The events of a completion channel, or a context's asynchronous ones.
//
// The program waits on a socket that is readable for as long as an event is queued. The events
// themselves stay here, where those of a destroyed object can be taken back.
class EventQueue {
 public:
  // Counts the events of one object that the program has taken, and so must acknowledge.
  struct Source {
    uint64_t user_handle;
    uint32_t reported = 0;
  };

  struct Event {
    Source* source;
    uint32_t type;
  };

  static Result<std::shared_ptr<EventQueue>> Create();
  explicit EventQueue(Fd socket) : socket_(std::move(socket)) {}

  int Socket() const { return *socket_; }

  void Push(Event event);
  std::optional<Event> Pop();
  void Forget(const Source& source);

  // A forked child must not take its parent's wake-ups, so it gets a socket of its own.
  void AfterForkInChild();

 private:
  void MatchSignalsToEvents();

  Fd socket_;
  size_t signals_ = 0;
  std::deque<Event> events_;
};

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_EVENT_QUEUE_H_
