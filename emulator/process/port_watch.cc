#include "emulator/process/port_watch.h"

#include <exception>
#include <new>
#include <system_error>
#include <utility>

#include "emulator/os/thread.h"

namespace urxe::process {

PortWatch::~PortWatch() {
  if (!thread_.joinable()) return;
  {
    const ProcessLock::Held held(lock_);
    stopping_ = true;
  }
  events_.WakeThisProcess();
  thread_.join();
}

void PortWatch::Add(uint32_t node, std::weak_ptr<EventQueue> queue) {
  Deliver();
  std::erase_if(queues_, [](const auto& known) { return known.second.expired(); });
  queues_.emplace_back(node, std::move(queue));
  if (thread_.joinable()) return;
  try {
    thread_ = StartQuietThread("urxe-port", [this] { Run(); });
  } catch (const std::system_error&) {
    // A device without these events serves better than none.
  }
}

void PortWatch::AfterForkInChild() {
  queues_.clear();
  // The handle is the parent's, and can be neither joined nor detached here.
  new (&thread_) std::thread();
}

void PortWatch::Run() {
  while (true) {
    const uint32_t epoch = events_.Epoch();
    try {
      const ProcessLock::Held held(lock_, ProcessLock::Purpose::kSetUp);
      if (stopping_) return;
      Deliver();
      on_waking_();
    } catch (const std::exception&) {
      // Out of memory, which loses an event in the kernel too.
    }
    events_.Sleep(epoch);
  }
}

void PortWatch::Deliver() {
  while (const std::optional<run::PortEvent> event = events_.Next(delivered_)) {
    for (const auto& [node, known] : queues_) {
      if (const auto queue = known.lock(); queue && node == event->node)
        queue->Push({&ports_.at(event->port - 1), static_cast<uint32_t>(event->type)});
    }
  }
}

}  // namespace urxe::process
