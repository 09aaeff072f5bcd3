#include "emulator/process/process_lock.h"

#include <sched.h>

#include "emulator/os/annotations.h"

namespace urxe::process {

ProcessLock::ProcessLock() { IgnoreRacesOn(&polled_, sizeof(polled_)); }

ProcessLock::Held::Held(ProcessLock& lock, Purpose purpose) {
  if (purpose == Purpose::kSetUp) set_up_ = std::unique_lock(lock.set_up_);
  if (lock.Acquire(purpose)) lock_ = &lock;
}

ProcessLock::Held::~Held() {
  if (lock_ != nullptr) lock_->mutex_.unlock();
}

bool ProcessLock::Acquire(Purpose purpose) {
  if (purpose == Purpose::kPoll) {
    polled_.store(true, std::memory_order_relaxed);
    return waiting_.load(std::memory_order_relaxed) == 0 && mutex_.try_lock();
  }
  if (purpose == Purpose::kBackground) {
    constexpr int kMostYields = 100;
    for (int i = 0; i < kMostYields && waiting_.load(std::memory_order_relaxed) > 0; ++i)
      sched_yield();
  }
  if (mutex_.try_lock()) return true;
  ++waiting_;
  mutex_.lock();
  --waiting_;
  return true;
}

void ProcessLock::BeforeFork() {
  set_up_.lock();
  Acquire(Purpose::kVerb);
}

void ProcessLock::AfterForkInParent() {
  mutex_.unlock();
  set_up_.unlock();
}

void ProcessLock::AfterForkInChild() {
  waiting_ = 0;
  AfterForkInParent();
}

}  // namespace urxe::process
