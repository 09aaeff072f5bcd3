// A provider rings by a store to a page of the uverbs descriptor, after it has noted in a doorbell
// record what is new. While the engine is busy, it just reads the records. Before it sleeps, it
// cuts that page off the file, so that the next store raises SIGBUS. The handler grows the file
// again and wakes the engine. That needs no knowledge of where the page is mapped.
// Under a debugger or valgrind, the engine wakes by the clock instead.
#pragma once

#include <atomic>
#include <unordered_map>
#include <vector>

#include "emulator/process/process.h"

namespace urxe::kernel::mlx5 {

// One for a process. Every call needs the process's lock, but for the destruction of a Page.
class Doorbells final : public process::Engine::Doorbells {
 public:
  // A queue with a doorbell record. It is watched for as long as it lives.
  class Queue {
   public:
    Queue(Doorbells& doorbells, uintptr_t user_handle);
    Queue(const Queue&) = delete;
    // Returns whether the record had news.
    virtual bool Answer() = 0;
    virtual void OnRing(Ring /*ring*/) { Answer(); }

   protected:
    ~Queue();
    Doorbells& doorbells_;

   private:
    friend Doorbells;
    uintptr_t user_handle_;
    size_t place_;
  };

  // That of one context.
  class Page {
   public:
    Page(std::atomic<const Page*>& slot, Fd file, off_t offset);
    Page(const Page&) = delete;
    ~Page();
    // False in a forked child.
    bool IsWatched() const { return slot_ == this; }
    // These two are async-signal-safe.
    void Grow() const;
    void Shrink() const;

   private:
    std::atomic<const Page*>& slot_;
    Fd file_;
    off_t offset_;
  };

  explicit Doorbells(process::Process& process) : process_(process) {}
  virtual ~Doorbells() = default;

  Result<std::unique_ptr<Page>> Watch(int uverbs_fd, off_t offset);
  // Has Answer called again, for a record that changes with no ring: the later, the longer it has
  // been quiet. Sets `quiet_since` if that is kNever.
  void LookAgain(Time& quiet_since);
  void AfterForkInChild();

  bool Answer() override;
  void OnRing(uintptr_t user_handle, Ring ring) override;
  bool Sleep(std::vector<pollfd>& watched) override;
  Time Deadline() const override { return deadline_; }

 private:
  bool MayFault();

  process::Process& process_;
  std::vector<Queue*> queues_;
  std::unordered_map<uintptr_t, Queue*> by_handle_;
  Time deadline_ = kNever;
  bool is_traced_ = false;
  Time tracer_known_until_;
};

}  // namespace urxe::kernel::mlx5
