#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "emulator/process/event_queue.h"
#include "emulator/process/process_lock.h"
#include "emulator/profile/profile.h"
#include "emulator/run/port_events.h"

namespace urxe::process {

// A thread that sleeps until a port changes, and then tells the contexts of its device.
//
// Every method needs the process's lock, and the destructor needs it free.
class PortWatch {
 public:
  // By their numbers, from 1.
  using Ports = std::array<EventQueue::Source, Profile::kMostPorts>;

  // `ports` outlives the queues.
  PortWatch(ProcessLock& lock, run::PortEvents& events, Ports& ports,
            std::function<void()> on_waking)
      : lock_(lock), events_(events), ports_(ports), on_waking_(std::move(on_waking)) {}
  PortWatch(const PortWatch&) = delete;
  ~PortWatch();

  // It gets the events of that device from now on.
  void Add(uint32_t node, std::weak_ptr<EventQueue> queue);

  // The thread, and the events of the queues so far, stay with the parent.
  void AfterForkInChild();

 private:
  void Run();
  void Deliver();

  ProcessLock& lock_;
  run::PortEvents& events_;
  Ports& ports_;
  std::function<void()> on_waking_;
  std::vector<std::pair<uint32_t, std::weak_ptr<EventQueue>>> queues_;
  uint32_t delivered_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace urxe::process
