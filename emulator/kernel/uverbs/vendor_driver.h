#pragma once

#include "emulator/verbs/context.h"

namespace urxe::kernel::uverbs {

class Call;

// A hardware driver's part of the commands, in place of rxe's. Each Check or Prepare comes before
// its object is made, so that the Adopt after it cannot fail.
class VendorDriver {
 public:
  virtual ~VendorDriver() = default;

  virtual Result<> Greet(Call& call) = 0;
  // Repeats the answer of Greet, for a context that is imported.
  virtual Result<> Describe(Call& call) = 0;
  virtual Result<> AnnouncePd(Call& call, uint32_t handle) = 0;

  // Where its provider maps device memory.
  struct MemoryPlace {
    uint32_t handle;
    uint16_t page;
    uint64_t length;
  };
  virtual Result<MemoryPlace> AllocateMemory(Call& call, uint64_t length,
                                             uint32_t log_alignment) = 0;
  virtual MemoryPlace PlaceOf(uint32_t handle) const = 0;
  virtual uint64_t DoorbellOffset() const = 0;

  virtual Result<> CheckCq(const Call& call, uint32_t entries) = 0;
  virtual Result<> AdoptCq(Call& call, verbs::Created<verbs::CompletionQueue> cq,
                           uintptr_t user_handle) = 0;
  virtual Result<> ResizeCq(Call& call, verbs::CompletionQueue& cq, uint32_t entries) = 0;

  virtual Result<> PrepareSrq(const Call& call, ib_uverbs_create_xsrq& request) = 0;
  virtual Result<> AdoptSrq(Call& call, verbs::SharedReceiveQueue& srq) = 0;

  virtual Result<verbs::QpCapacities> PrepareQp(const Call& call, kabi::QpType type) = 0;
  virtual Result<> AdoptQp(Call& call, verbs::QueuePair& qp, uintptr_t user_handle) = 0;
};

}  // namespace urxe::kernel::uverbs
