// A provider rings by a store to a page of the uverbs descriptor, after it has noted in a doorbell
// record what is new. While the engine is busy, it just reads the records. Before it sleeps, it
// shrinks the file to nothing, so that the next store raises SIGBUS. The handler grows the file
// again and wakes the engine. That needs no knowledge of where the pages are mapped.
#pragma once

#include <atomic>
#include <vector>

#include "emulator/process/process.h"

namespace urxe::kernel::mlx5 {

// One for a process. Every call needs the process's lock, but for the destruction of a Page.
class Doorbells final : public process::Engine::Doorbells {
 public:
  // A queue with a doorbell record. It is watched for as long as it lives.
  class Queue {
   public:
    explicit Queue(Doorbells& doorbells);
    Queue(const Queue&) = delete;
    // Returns whether the record had news.
    virtual bool Answer() = 0;
    virtual void OnPosted(uintptr_t /*qp*/) {}

   protected:
    ~Queue();
    Doorbells& doorbells_;

   private:
    friend Doorbells;
    size_t place_;
  };

  // The pages of one context.
  class Pages {
   public:
    Pages(std::atomic<const Fd*>& slot, Fd file);
    Pages(const Pages&) = delete;
    ~Pages();
    // False in a forked child.
    bool IsWatched() const { return slot_ == &file_; }

   private:
    std::atomic<const Fd*>& slot_;
    Fd file_;
  };

  explicit Doorbells(process::Process& process) : process_(process) {}
  virtual ~Doorbells() = default;

  Result<std::unique_ptr<Pages>> Watch(int uverbs_fd);
  // Has Answer called soon, for a record that changes with no ring.
  void LookAgain();
  void AfterForkInChild();

  bool Answer() override;
  void OnPosted(uintptr_t qp) override;
  bool Sleep(std::vector<pollfd>& watched) override;
  Time Deadline() const override { return deadline_; }

 private:
  process::Process& process_;
  std::vector<Queue*> queues_;
  Time deadline_ = kNever;
};

}  // namespace urxe::kernel::mlx5
