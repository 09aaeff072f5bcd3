#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "emulator/process/event_queue.h"
#include "emulator/process/process_lock.h"
#include "emulator/run/port_events.h"

namespace urxe::process {

// A thread that sleeps until the port changes, and then tells the process's contexts.
//
// Every method needs the process's lock, and the destructor needs it free.
class PortWatch {
 public:
  // `port` outlives the queues.
  PortWatch(ProcessLock& lock, run::PortEvents& events, EventQueue::Source& port,
            std::function<void()> on_waking)
      : lock_(lock), events_(events), port_(port), on_waking_(std::move(on_waking)) {}
  PortWatch(const PortWatch&) = delete;
  ~PortWatch();

  // It gets the events from now on.
  void Add(std::weak_ptr<EventQueue> queue);

  // The thread, and the events of the queues so far, stay with the parent.
  void AfterForkInChild();

 private:
  void Run();
  void Deliver();

  ProcessLock& lock_;
  run::PortEvents& events_;
  EventQueue::Source& port_;
  std::function<void()> on_waking_;
  std::vector<std::weak_ptr<EventQueue>> queues_;
  uint32_t delivered_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace urxe::process
