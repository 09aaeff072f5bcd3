#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "emulator/check/reporting.h"
#include "emulator/memory/user_memory.h"
#include "kabi/urxe.h"

namespace urxe::check {

// Has AddressSanitizer or valgrind, if the program runs under one, forbid the buffers that the
// device may write at any moment. A process has one.
class Poison {
 public:
  Poison();

  bool IsAvailable() const { return available_; }
  void Add(memory::UserRange buffer, const Request& request);
  // All of each buffer that meets the range. Programs post one buffer several times, and may use it
  // after the first completion.
  void Lift(memory::UserRange range);
  // Whether the tool forbids a part of the range for a reason of its own.
  bool IsForbidden(memory::UserRange range);
  void AfterForkInChild() { std::construct_at(&mutex_); }

 private:
  struct Buffer {
    memory::UserRange range;
    Request request;
    uintptr_t valgrind_block;
  };
  using Buffers = std::map<uintptr_t, Buffer>;

  static void OnAsanReport(const char* text);
  Buffers::iterator FirstIn(memory::UserRange range);

  bool available_;
  std::mutex mutex_;
  Buffers buffers_;            // They do not overlap.
  std::deque<Buffer> lifted_;  // The latest first.
};

// Tells valgrind and MemorySanitizer which fields of a completion that has failed mean nothing.
void MarkUndefinedFields(kabi::TimedCompletion& completion);
void MarkUndefinedFields(ib_uverbs_wc& completion);

}  // namespace urxe::check
