#include "emulator/process/process_lock.h"

#include <sched.h>

#include "emulator/os/annotations.h"

namespace urxe::process {

ProcessLock::ProcessLock() {
  IgnoreRacesOn(&merged_, sizeof(merged_));
  for (Part& part : parts_) IgnoreRacesOn(&part.poller, sizeof(part.poller));
}

ProcessLock::Held::Held(ProcessLock& lock, Purpose purpose) : lock_(lock) {
  if (purpose == Purpose::kSetUp) set_up_ = std::unique_lock(lock.set_up_);
  lock.Acquire(purpose);
}

ProcessLock::HeldShard::HeldShard(ProcessLock& lock, const Shard& shard, Purpose purpose) {
  const auto index = [&]() -> uint8_t { return lock.merged_ ? 0 : shard.load(); };
  // Either may change until a mutex is held.
  for (;; part_->mutex.unlock()) {
    part_ = &lock.parts_[held_shard = index()];
    if (!part_->Acquire(purpose)) part_ = nullptr;
    if (part_ == nullptr || index() == held_shard) return;
  }
}

ProcessLock::HeldShard::~HeldShard() {
  if (part_ != nullptr) part_->mutex.unlock();
}

bool ProcessLock::Part::Acquire(Purpose purpose) {
  if (purpose == Purpose::kPoll)
    return waiting.load(std::memory_order_relaxed) == 0 && mutex.try_lock();
  if (purpose == Purpose::kBackground) {
    constexpr int kMostYields = 100;
    for (int i = 0; i < kMostYields && waiting.load(std::memory_order_relaxed) > 0; ++i)
      sched_yield();
  }
  if (mutex.try_lock()) return true;
  ++waiting;
  mutex.lock();
  --waiting;
  return true;
}

void ProcessLock::Acquire(Purpose purpose) {
  parts_[0].Acquire(purpose);
  for (size_t i = 1; i < covered_; ++i) parts_[i].Acquire(Purpose::kVerb);
  held_shard = 0;
}

void ProcessLock::Release() {
  for (size_t i = covered_; i-- > 0;) parts_[i].mutex.unlock();
}

void ProcessLock::Cover(size_t shards) {
  for (; covered_ < shards; ++covered_) parts_[covered_].Acquire(Purpose::kVerb);
}

bool ProcessLock::ClaimPolling(uint8_t shard, const void* thread, bool own) {
  std::atomic<const void*>& poller = parts_[shard].poller;
  const void* latest = poller.load(std::memory_order_relaxed);
  if (latest == thread) return true;
  if (latest != nullptr && !own) return false;
  poller.store(thread, std::memory_order_relaxed);
  return true;
}

void ProcessLock::BeforeFork() {
  set_up_.lock();
  Acquire(Purpose::kVerb);
}

void ProcessLock::AfterForkInParent() {
  Release();
  set_up_.unlock();
}

void ProcessLock::AfterForkInChild() {
  for (Part& part : parts_) part.waiting = 0;
  AfterForkInParent();
}

}  // namespace urxe::process
