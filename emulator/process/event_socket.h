#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "emulator/os/fd.h"
#include "emulator/os/result.h"

namespace urxe::process {

// A socket that is readable for as long as a queue has events, for the program to wait on. Every
// call needs the process's lock.
class EventSocket {
 public:
  // It has room for far fewer than this.
  static constexpr size_t kMostEvents = 1024;

  static Result<EventSocket> Create();

  int Socket() const { return *socket_; }

  // False if the program has set O_NONBLOCK.
  bool Blocks() const;

  // Call whenever the queue has changed, or has been found empty.
  void Show(size_t events);

  // In place of Show, for events that a program may read by itself. False if there is no room.
  bool Send(std::span<const std::byte> event);
  // False if there is none.
  bool Take(std::span<std::byte> event);

  // A forked child must not take its parent's wake-ups, so it gets a socket of its own.
  void AfterForkInChild();

 private:
  explicit EventSocket(Fd socket) : socket_(std::move(socket)) {}

  Fd socket_;
  size_t signals_ = 0;
};

}  // namespace urxe::process
