#include "emulator/process/process.h"

#include <sched.h>

#include <algorithm>
#include <utility>

namespace urxe::process {

Process::Process(run::RunDirectory directory, run::RunState& run, run::HostState& host,
                 net::Fabric& fabric)
    : fabric_(fabric),
      clock_(fabric.GetClock()),
      directory_(std::move(directory)),
      port_events_(host.port_events),
      record_table_(run, host, [&fabric](int file) { return fabric.Publish(file); }),
      ledger_(directory_.Ledger()) {
  for (run::DeviceState& state : host.Devices()) devices_.emplace_back(run, host, state, ledger_);
}

Device* Process::DeviceBehind(uint32_t node) {
  const auto device = std::ranges::find(devices_, node, &Device::Node);
  return device == devices_.end() ? nullptr : &*device;
}

Device& Process::CmDevice() {
  const auto usable = std::ranges::find_if(
      devices_, [](const Device& device) { return device.State().ServesCm(); });
  return usable == devices_.end() ? devices_.front() : *usable;
}

Result<std::shared_ptr<CmAgent>> Process::StartCmAgent() {
  if (!cm_agent_) {
    auto started = shards_.StartFirst(CmDevice()).and_then([&](Engine* engine) {
      return CmAgent::Start(lock_, *engine, CmDevice());
    });
    if (!started) return started;
    cm_agent_ = std::move(*started);
  }
  return cm_agent_;
}

void Process::SyncBindings() {
  if (cm_agent_) cm_agent_->SyncBindings();
}

void Process::Opened(User& user) {
  fabric_.Open();
  // Now, while the process has the rights. If it fails, so does the first object.
  ledger_.Open();
  users_.insert(&user);
}

Shards::Engines Process::Closed(User& user) {
  users_.erase(&user);
  if (!users_.empty()) return {};
  fabric_.Close();
  cm_agent_.reset();
  return shards_.Stop();
}

std::shared_ptr<PortWatch> Process::WatchPorts(const Device& device,
                                               std::weak_ptr<EventQueue> queue) {
  std::shared_ptr<PortWatch> watch = port_watch_.lock();
  if (!watch) {
    port_watch_ = watch = std::make_shared<PortWatch>(lock_, port_events_, port_sources_, [this] {
      for (User* user : users_) user->CheckDevice();
      SyncBindings();
    });
  }
  watch->Add(device.Node(), std::move(queue));
  return watch;
}

void Process::Renumber(const std::function<void()>& change) {
  {
    const ProcessLock::Held held(lock_, ProcessLock::Purpose::kSetUp);
    change();
    shards_.ForEach([](Engine& engine) {
      engine.Links().OnRenumbered();
      engine.Rewatch();
    });
  }
  for (;; sched_yield()) {
    const ProcessLock::Held held(lock_, ProcessLock::Purpose::kBackground);
    bool stale = false;
    shards_.ForEach([&](Engine& engine) { stale |= engine.WatchesOldDescriptors(); });
    if (!stale) return;
  }
}

void Process::AfterForkInChild() {
  for (std::mutex* lock : side_locks_) std::construct_at(lock);
  record_table_.AfterForkInChild();
  ledger_.AfterForkInChild();
  if (const auto watch = port_watch_.lock()) watch->AfterForkInChild();
  shards_.AfterForkInChild();
  cm_agent_.reset();
  for (Device& device : devices_) device.qps_in_shard = {};
}

}  // namespace urxe::process
