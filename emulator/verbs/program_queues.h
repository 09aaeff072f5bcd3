// Queues that lie in the program's memory, in a vendor's format, and that its provider uses without
// a call. Every call needs the process's lock.
#pragma once

#include <cstdint>

#include "emulator/wire/packet.h"
#include "kabi/uverbs.h"

namespace urxe::verbs {

// Those of a QP or an SRQ. They feed it what the program has posted.
class ProgramQueues {
 public:
  virtual ~ProgramQueues() = default;

  virtual void FetchReceives() = 0;
  virtual void FetchSends() {}
  // As transport::Queues::TakesMessage.
  virtual bool Scatters(uint64_t /*wr_id*/, wire::Bytes /*message*/) { return false; }
  virtual void Reset() {}
};

class ProgramCq {
 public:
  virtual ~ProgramCq() = default;

  virtual uint32_t Waiting() const = 0;
  virtual void Write(const ib_uverbs_wc& completion, bool solicited) = 0;
  // Arms the CQ if the program has asked for that.
  virtual void NoticeArming() = 0;
  virtual void OnEvent() = 0;
};

}  // namespace urxe::verbs
