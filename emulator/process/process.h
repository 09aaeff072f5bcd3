#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_set>
#include <vector>

#include "emulator/process/cm_agent.h"
#include "emulator/process/device.h"
#include "emulator/process/handle_pool.h"
#include "emulator/process/port_watch.h"
#include "emulator/process/process_lock.h"
#include "emulator/process/shards.h"
#include "emulator/registry/record_table.h"
#include "emulator/run/run_state.h"

namespace urxe::process {

// All that one process emulates. Unless a method says otherwise, its caller holds the lock.
class Process {
 public:
  // A context, or a CM channel.
  class User {
   public:
    // A device may have had a fatal error, or another process may have changed a shared QP.
    virtual void CheckDevice() = 0;

   protected:
    ~User() = default;
  };

  // `run` and `fabric` outlive it.
  Process(run::RunDirectory directory, run::RunState& run, run::HostState& host,
          net::Fabric& fabric);

  Time Now() const { return clock_(); }
  ProcessLock& Lock() { return lock_; }
  // The device of /dev/infiniband/uverbsN, or null. Needs no lock.
  Device* DeviceBehind(uint32_t node);

  // The engines stop with the last user.
  Shards& GetShards() { return shards_; }
  // These two may wait for the broker, so the lock must be held for kSetUp. The agent stops with
  // the engines.
  Result<std::shared_ptr<CmAgent>> StartCmAgent();
  // As CmAgent::SyncBindings.
  void SyncBindings();
  // The first that rdma_cm can use, if any. It stands in for an id that has no device yet.
  Device& CmDevice();
  Ledger& GetLedger() { return ledger_; }
  HandlePool& CmHandles() { return cm_handles_; }
  void Opened(User& user);
  // Destroy the result after the lock is released.
  [[nodiscard]] Shards::Engines Closed(User& user);

  // Shows an object in `rdma resource` for as long as the result lives.
  [[nodiscard]] registry::RecordTable::Entry List(const Device& device,
                                                  const registry::Record& record) {
    return record_table_.Add(device.Node(), record);
  }

  // The queue gets the events of the device's ports while the result lives. Destroy that with the
  // lock free.
  [[nodiscard]] std::shared_ptr<PortWatch> WatchPorts(const Device& device,
                                                      std::weak_ptr<EventQueue> queue);

  // `change` gives a descriptor another number. Once this returns, no thread waits on the old one.
  // Takes the lock itself.
  void Renumber(const std::function<void()>& change);

  // Has a forked child reset `lock`. It is for a mutex that is taken without the process's lock,
  // and so may be held by a thread that the child lacks.
  void FreeInChild(std::mutex& lock) { side_locks_.insert(&lock); }
  void Forget(std::mutex& lock) { side_locks_.erase(&lock); }

  // The QPs stay with the parent. The child keeps all else, and can make QPs of its own.
  void AfterForkInChild();

 private:
  ProcessLock lock_;
  net::Fabric& fabric_;
  net::Clock clock_;
  run::RunDirectory directory_;
  run::PortEvents& port_events_;
  PortWatch::Ports port_sources_{{{1}, {2}}};
  std::weak_ptr<PortWatch> port_watch_;
  registry::RecordTable record_table_;
  Ledger ledger_;
  std::deque<Device> devices_;
  Shards shards_{lock_, fabric_, directory_};
  std::shared_ptr<CmAgent> cm_agent_;
  HandlePool cm_handles_;
  std::unordered_set<std::mutex*> side_locks_;
  std::unordered_set<User*> users_;
};

}  // namespace urxe::process
