#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "emulator/memory/pin.h"

namespace urxe::process {

// Writes memory back to its files on a thread of its own: a disk can take longer than any peer
// would wait in silence.
class Persister {
 public:
  using Done = std::function<void(memory::Persisted)>;
  struct Job {
    void Run() const;

    memory::Pin pages;  // The MR may be gone, and its addresses another's, by the job's turn.
    Done done;
  };

  Persister() = default;
  Persister(const Persister&) = delete;
  ~Persister();

  // `done` runs on the persister's thread. False if that cannot be started.
  bool Start(Job job);

 private:
  void Run();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> jobs_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace urxe::process
