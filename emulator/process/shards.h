#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "emulator/process/engine.h"

namespace urxe::process {

// The shard of a CQ or an SRQ. Its first QP settles it.
struct Home {
  Home();

  ProcessLock::Shard shard = 0;
  bool settled = false;
};

// A process's engines. Each has its own QPs, socket, thread and mutex, so threads that use
// different CQs do not meet. The first also serves the connection manager.
//
// Unless a method says otherwise, its caller holds the whole lock.
class Shards {
 public:
  using Engines = std::array<std::unique_ptr<Engine>, kMostShards>;

  Shards(ProcessLock& lock, net::Fabric& fabric, const run::RunDirectory& directory);

  // Null until the first QP or bound id.
  Engine* First() const { return engines_.front().get(); }
  // These two may wait for the broker, so the lock must be held for kSetUp.
  Result<Engine*> StartFirst(Device& device);
  // The engine for a new QP that uses the queues with those homes, which may be null. Where nothing
  // decides, that is the first, or with `spread` the one with the fewest QPs of the device.
  Result<Engine*> Place(Device& device, std::span<Home* const> homes, bool spread);
  // For a process whose packets change what all shards use. It lasts until Stop.
  void Merge() { lock_.SetMerged(true); }
  // Destroy the result after the lock is released.
  [[nodiscard]] Engines Stop();

  void ForEach(auto visit) const {
    for (const auto& engine : std::span(engines_).first(count_)) visit(*engine);
  }
  // Processes the packets that have arrived already.
  void CatchUp() const;
  // Sends the deferred ACKs, which a message of the CM must not overtake.
  void Transmit() const;
  // As Engine::SuspendStandby, for those that may complete on that CQ.
  void SuspendStandby(const Home& home) const;

  // Makes progress for a thread that found a CQ of that shard empty. Needs the lock free.
  void Poll(uint8_t own);

  void AfterForkInChild();

 private:
  Result<Engine*> StartNext(Device& device);
  uint8_t LeastBusy(Device& device);
  Engine::Polled PollOnce(uint8_t shard, bool own);
  bool PollAnother(uint8_t own);

  ProcessLock& lock_;
  net::Fabric& fabric_;
  const run::RunDirectory& directory_;
  Engines engines_;
  std::atomic<uint8_t> count_ = 0;
  size_t most_ = 0;
  std::vector<Engine*> abandoned_;  // Kept reachable, for leak checkers.
};

}  // namespace urxe::process
