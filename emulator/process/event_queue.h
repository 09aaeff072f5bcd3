#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "emulator/check/finding_log.h"
#include "emulator/process/event_socket.h"
#include "kabi/uverbs.h"
#include "kabi/verbs.h"

namespace urxe::process {

// The events of a completion channel, or a context's asynchronous ones. Push needs any
// shard's lock, and the other calls the whole process's.
//
// The oldest events are also in the socket, as the kernel would give them, because runtimes such as
// Go's read it with their own system calls. Those that are missing from it have been taken that
// way.
class EventQueue {
 public:
  enum class Kind { kCompletions, kAsync };

  // Counts the events of one object that the program has taken, and so must acknowledge.
  struct Source {
    uint64_t user_handle;
    uint32_t reported = 0;
    check::StackId last_taken = check::StackId::kUnknown;
    // Its latest event, and the latest that was put into the socket. They may have gone.
    uint64_t newest = 0;
    uint64_t newest_shown = 0;
  };

  struct Event {
    Source* source;
    uint32_t type;
  };

  static Result<std::shared_ptr<EventQueue>> Create(Kind kind);
  EventQueue(Kind kind, EventSocket event_socket)
      : kind_(kind), event_socket_(std::move(event_socket)) {}

  bool Is(Kind kind) const { return kind_ == kind; }
  // A completion event is the first field of an asynchronous one.
  size_t EventSize() const {
    return Is(Kind::kAsync) ? sizeof(ib_uverbs_async_event_desc)
                            : sizeof(ib_uverbs_comp_event_desc);
  }
  int Socket() const { return event_socket_.Socket(); }

  bool Blocks() const { return event_socket_.Blocks(); }

  void Push(Event event);
  std::optional<Event> Pop();
  // Removes its events, so that its counts are final.
  const Source& Forget(Source& source);
  // Fills the room that the program's own reads have made in the socket.
  void Show();

  void AfterForkInChild();

  // For `urxe check`.
  std::atomic<uint32_t> armed_cqs = 0;
  check::StackId last_taken = check::StackId::kUnknown;

 private:
  struct Queued {
    Event event;
    uint64_t earlier;  // Its source's event before it.
  };

  Event Report();

  Kind kind_;
  std::mutex pushing_;
  EventSocket event_socket_;
  std::map<uint64_t, Queued> events_;  // Numbered from 1.
  uint64_t newest_ = 0;
  uint64_t newest_shown_ = 0;
  size_t shown_ = 0;  // How many of them have been put into the socket.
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
  const EventQueue::Source& FinalCounts() { return queue_ ? queue_->Forget(source_) : source_; }

 private:
  std::shared_ptr<EventQueue> queue_;
  EventQueue::Source source_;
};

}  // namespace urxe::process
