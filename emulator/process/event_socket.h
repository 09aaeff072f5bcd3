#pragma once

#include <cstddef>
#include <utility>

#include "emulator/os/fd.h"
#include "emulator/os/result.h"

namespace urxe::process {

// A socket that is readable for as long as a queue has events, for the program to wait on. The
// events themselves stay in their queue, where those of a destroyed object can be removed. Every
// call needs the process's lock.
class EventSocket {
 public:
  static Result<EventSocket> Create();

  int Socket() const { return *socket_; }

  // False if the program has set O_NONBLOCK.
  bool Blocks() const;

  // Call whenever the queue has changed, or has been found empty.
  void Show(size_t events);

  // A forked child must not take its parent's wake-ups, so it gets a socket of its own.
  void AfterForkInChild();

 private:
  explicit EventSocket(Fd socket) : socket_(std::move(socket)) {}

  Fd socket_;
  size_t signals_ = 0;
};

}  // namespace urxe::process
