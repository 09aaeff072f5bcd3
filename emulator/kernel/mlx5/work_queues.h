// The send, receive and shared queues in the program.
#pragma once

#include <map>

#include "emulator/kernel/mlx5/cqe_ring.h"
#include "emulator/kernel/mlx5/wqe.h"
#include "emulator/verbs/address_handle.h"
#include "emulator/verbs/memory_objects.h"
#include "emulator/verbs/queue_pair.h"

namespace urxe::kernel::mlx5 {

class WorkQueues final : public verbs::ProgramQueues, private Doorbells::Queue {
 public:
  // How many sends the adapter fetches ahead.
  static constexpr uint32_t kMostFetched = 127;

  // The command must have been checked.
  WorkQueues(Doorbells& doorbells, verbs::QueuePair& qp, uintptr_t user_handle,
             process::Device& device, const mlx5_ib_create_qp& command);
  ~WorkQueues() override;

  void FetchReceives() override { TakeReceives(); }
  void FetchSends() override { TakeSends(); }
  bool Scatters(uint64_t wr_id, wire::Bytes message) override;
  void Reset() override { sends_taken_ = receives_taken_ = 0; }

 private:
  bool Answer() override;
  void OnRing(Doorbells::Ring ring) override;
  // These two return whether there were any.
  bool TakeReceives();
  bool TakeSends(bool in_post = false);
  Result<kabi::SendRequest> Decode(uint32_t segments, SendWqe& wqe);
  Result<uint32_t> HandleFor(SendWqe& wqe);
  CqeRing* SharedReceivesCq() const;

  verbs::QueuePair& qp_;
  process::Device& device_;
  mlx5_ib_create_qp command_;
  SendRing ring_;
  std::optional<verbs::MemoryRegion> ring_region_;
  // A WQE holds its whole address, and the transport takes a handle.
  std::map<std::array<std::byte, sizeof(ib_uverbs_qp_dest)>, verbs::AddressHandle> destinations_;
  uint16_t sends_taken_ = 0;  // In blocks.
  uint16_t receives_taken_ = 0;
  uint32_t posting_ = 0;  // Threads that will fetch what they post.
  Time last_flush_ = kNever;
};

// A list whose WQEs each name the next.
class SharedWorkQueue final : public verbs::ProgramQueues {
 public:
  static uint32_t WqeSize(uint32_t max_sge);

  SharedWorkQueue(verbs::SharedReceiveQueue& srq, const mlx5_ib_create_srq& command);
  void FetchReceives() override;

 private:
  verbs::SharedReceiveQueue& srq_;
  mlx5_ib_create_srq command_;
  uint32_t entries_;
  uint32_t wqe_size_;
  uint16_t taken_ = 0;
  uint16_t next_ = 0;
};

}  // namespace urxe::kernel::mlx5
