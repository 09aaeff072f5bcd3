#pragma once

#include <memory>
#include <utility>

#include "emulator/kernel/file.h"
#include "emulator/process/event_queue.h"
#include "emulator/process/process_lock.h"

namespace urxe::kernel {

// A completion channel, or a context's descriptor for asynchronous events.
class EventFile : public File {
 public:
  using Kind = process::EventQueue::Kind;

  EventFile(process::ProcessLock& lock, std::shared_ptr<process::EventQueue> queue)
      : lock_(lock), queue_(std::move(queue)) {}

  // Null unless it is of that kind.
  std::shared_ptr<process::EventQueue> QueueIf(Kind kind) const {
    return queue_->Is(kind) ? queue_ : nullptr;
  }

  long Read(uintptr_t buffer, size_t size) override;
  std::optional<int> AfterForkInChild() override;

 private:
  process::ProcessLock& lock_;
  std::shared_ptr<process::EventQueue> queue_;
};

}  // namespace urxe::kernel
