#include "emulator/device/process.h"

#include <sched.h>

#include <algorithm>
#include <utility>

namespace urxe::device {

Process::Process(RunDirectory directory, RunState& run) : directory_(std::move(directory)) {
  for (DeviceState& state : run.Devices()) devices_.emplace_back(run, state);
}

Device* Process::DeviceBehind(uint32_t node) {
  const auto device = std::ranges::find(devices_, node, &Device::Node);
  return device == devices_.end() ? nullptr : &*device;
}

Result<Engine*> Process::StartEngine(Device& device) {
  if (!engine_) {
    auto started = Engine::Start(lock_, device, directory_);
    if (!started) return Pass(started);
    engine_ = std::move(*started);
  }
  return engine_.get();
}

std::unique_ptr<Engine> Process::ContextClosed() {
  return --contexts_ == 0 ? std::move(engine_) : nullptr;
}

void Process::Poll() {
  {
    const ProcessLock::Held held(lock_, ProcessLock::Purpose::kPoll);
    if (held && (!engine_ || engine_->Poll())) return;
  }
  // Whoever we are waiting for may need this processor.
  sched_yield();
}

void Process::AfterForkInChild() {
  if (!engine_) return;
  engine_->AbandonInChild();
  abandoned_.push_back(engine_.release());
}

}  // namespace urxe::device
