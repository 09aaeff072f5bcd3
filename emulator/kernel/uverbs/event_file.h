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
  enum class Kind { kCompletions, kAsync };

  EventFile(Kind kind, process::ProcessLock& lock, std::shared_ptr<process::EventQueue> queue)
      : kind_(kind), lock_(lock), queue_(std::move(queue)) {}

  // Null unless it is of that kind.
  std::shared_ptr<process::EventQueue> QueueIf(Kind kind) const {
    return kind_ == kind ? queue_ : nullptr;
  }

  long Read(uintptr_t buffer, size_t size) override;
  std::optional<int> AfterForkInChild() override;

 private:
  Kind kind_;
  process::ProcessLock& lock_;
  std::shared_ptr<process::EventQueue> queue_;
};

}  // namespace urxe::kernel
