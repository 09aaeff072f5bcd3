// What CQs, SRQs and QPs have in common.
#pragma once

#include <pthread.h>

#include <utility>

#include <infiniband/verbs.h>

#include "kabi/urxe.h"
#include "provider/domain.h"

namespace urxe::provider {

// A queue's memory, if it comes from a parent domain's allocator. That is the program's code, so
// it is called from here and not from under the emulator's lock.
class RingLoan {
 public:
  RingLoan() = default;
  RingLoan(const RingLoan&) = delete;
  ~RingLoan() { Return(); }

  void Return() {
    if (void* memory = std::exchange(memory_, nullptr);
        memory != nullptr && lender_.release != nullptr)
      lender_.release(pd_, lender_.allocator_context, memory, type_);
  }

  // `create` takes the memory and its command's flags, fills in `response` and returns an errno.
  // Only a queue that exists tells how much it needs, so with an allocator it is made twice.
  template <typename Cookie, typename Create, typename Destroy>
  int Make(ibv_pd* pd, uint64_t resource_type, const kabi::QueueResponse<Cookie>& response,
           Create create, Destroy destroy) {
    constexpr size_t kAlignment = 64;
    if (const int error = create(0, 0);
        error != 0 || pd == nullptr || Pd::Of(pd).allocate == nullptr)
      return error;
    pd_ = pd;
    lender_ = Pd::Of(pd);
    type_ = resource_type;
    void* memory =
        lender_.allocate(pd, lender_.allocator_context, response.ring_bytes, kAlignment, type_);
    if (memory == IBV_ALLOCATOR_USE_DEFAULT) return 0;
    memory_ = memory;
    destroy(kabi::kInnerCommand);
    return memory == nullptr ? errno = ENOMEM
                             : create(reinterpret_cast<uintptr_t>(memory), kabi::kInnerCommand);
  }

 private:
  ibv_pd* pd_ = nullptr;
  Pd lender_{};
  uint64_t type_ = 0;
  void* memory_ = nullptr;
};

// Verbs wait until every event that was taken has been acknowledged.
template <typename Queue, typename Done>
void AwaitAcknowledgements(Queue& queue, Done done) {
  pthread_mutex_lock(&queue.mutex);
  while (!done()) pthread_cond_wait(&queue.cond, &queue.mutex);
  pthread_mutex_unlock(&queue.mutex);
}

}  // namespace urxe::provider
