#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "emulator/check/finding_log.h"
#include "emulator/process/event_socket.h"
#include "kabi/verbs.h"

namespace urxe::process {

// The events of a completion channel, or a context's asynchronous ones. Every call needs the
// process's lock.

class EventQueue {
 public:
  // Counts the events of one object that the program has taken, and so must acknowledge.
  struct Source {
    uint64_t user_handle;
    uint32_t reported = 0;
    uint32_t waiting = 0;
    check::StackId last_taken = check::StackId::kUnknown;
  };

  struct Event {
    Source* source;
    uint32_t type;
  };

  static Result<std::shared_ptr<EventQueue>> Create();
  explicit EventQueue(EventSocket event_socket) : event_socket_(std::move(event_socket)) {}

  int Socket() const { return event_socket_.Socket(); }

  bool Blocks() const { return event_socket_.Blocks(); }

  void Push(Event event);
  std::optional<Event> Pop();
  void Forget(Source& source);

  void AfterForkInChild() { event_socket_.AfterForkInChild(); }

  // For `urxe check`.
  uint32_t armed_cqs = 0;
  check::StackId last_taken = check::StackId::kUnknown;

 private:
  EventSocket event_socket_;
  std::deque<Event> events_;
};

// Raises an object's asynchronous events. Its destructor removes those that are still queued.
class AsyncSource {
 public:
  // The queue may be null.
  AsyncSource(std::shared_ptr<EventQueue> queue, uint64_t user_handle)
      : queue_(std::move(queue)), source_{user_handle} {}
  AsyncSource(const AsyncSource&) = delete;
  ~AsyncSource() {
    if (queue_) queue_->Forget(source_);
  }

  void Raise(kabi::AsyncEvent event) {
    if (queue_) queue_->Push({&source_, static_cast<uint32_t>(event)});
  }
  const EventQueue::Source& Counts() const { return source_; }

 private:
  std::shared_ptr<EventQueue> queue_;
  EventQueue::Source source_;
};

}  // namespace urxe::process
