#include "emulator/process/persister.h"

#include <exception>
#include <system_error>
#include <utility>

#include "emulator/os/thread.h"

namespace urxe::process {

Persister::~Persister() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_one();
  }
  if (thread_.joinable()) thread_.join();
}

void Persister::Job::Run() const {
  memory::Persisted result = memory::Persisted::kIoError;
  // Both can run out of memory. The peer then gets an error, or no answer.
  try {
    result = pages.Persist();
  } catch (const std::exception&) {
  }
  try {
    done(result);
  } catch (const std::exception&) {
  }
}

bool Persister::Start(Job job) {
  const std::lock_guard lock(mutex_);
  try {
    if (!thread_.joinable()) thread_ = StartQuietThread("urxe-persist", [this] { Run(); });
  } catch (const std::system_error&) {
    return false;
  }
  jobs_.push_back(std::move(job));
  changed_.notify_one();
  return true;
}

void Persister::Run() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
    if (stopping_) return;
    const Job job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job.Run();
    lock.lock();
  }
}

}  // namespace urxe::process
