#include "emulator/device/process_lock.h"

#include <pthread.h>
#include <sched.h>

#include "emulator/os/annotations.h"

namespace urxe::device {

ProcessLock::ProcessLock() { IgnoreRacesOn(&polled_, sizeof(polled_)); }

ProcessLock::Held::Held(ProcessLock& lock, Purpose purpose) {
  if (!lock.Acquire(purpose)) return;
  lock_ = &lock;
  // Our system calls are cancellation points, which those of a real device are not.
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
}

ProcessLock::Held::~Held() {
  if (lock_ == nullptr) return;
  lock_->mutex_.unlock();
  pthread_setcancelstate(cancel_state_, nullptr);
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

void ProcessLock::AfterForkInChild() {
  waiting_ = 0;
  mutex_.unlock();
}

}  // namespace urxe::device
