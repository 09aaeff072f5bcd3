#pragma once

#include <map>

#include "emulator/check/reporting.h"
#include "emulator/memory/user_memory.h"

namespace urxe::check {

// The buffers of a process's READs and atomics whose results have yet to arrive.
class PendingReads {
 public:
  struct Read {
    memory::UserRange buffer;
    Request request;
    uint64_t serial;
  };
  using Entry = std::multimap<uintptr_t, Read>::iterator;

  Entry Add(const Read& read) {
    longest_ = reads_.empty() ? read.buffer.size : std::max(longest_, read.buffer.size);
    return reads_.emplace(read.buffer.start, read);
  }
  void Remove(Entry entry) { reads_.erase(entry); }

  // `request` sends the bytes of `source`, and waits for the requests of its QP before `fence`.
  // Returns whether a result is to land there, and reports one that it does not wait for.
  bool Check(memory::UserRange source, const Request& request, uint64_t fence) const;

 private:
  std::multimap<uintptr_t, Read> reads_;
  size_t longest_ = 0;
};

}  // namespace urxe::check
