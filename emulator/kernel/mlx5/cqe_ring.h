#pragma once

#include <unordered_map>

#include "emulator/kernel/mlx5/doorbells.h"
#include "emulator/verbs/completion_queue.h"
#include "kabi/mlx5.h"

namespace urxe::kernel::mlx5 {

// What a CQE says of its WQE. It travels through the transport as the wr_id.
struct WqeName {
  // As the provider knows a QP or an XRC SRQ. Any other SRQ has none.
  static constexpr uint32_t kNoUserIndex = 0xff'ffff;

  uint64_t AsWrId() const { return std::bit_cast<uint64_t>(*this); }

  uint16_t counter;
  kabi::mlx5::Opcode opcode;
  bool is_send;
  uint32_t user_index;
};

// The big-endian word of a doorbell record, or nothing if that is gone.
std::optional<uint32_t> ReadRecord(uintptr_t word);

// A CQ's buffer in the program.
class CqeRing final : public verbs::ProgramCq, private Doorbells::Queue {
 public:
  struct Buffer {
    uintptr_t start;
    uint32_t entries;  // A power of two.
    uint32_t entry_size;
  };

  CqeRing(Doorbells& doorbells, verbs::CompletionQueue& cq, uintptr_t user_handle,
          process::Device& device, Buffer buffer, uintptr_t record);

  uint32_t Waiting() const override;
  void Write(const ib_uverbs_wc& completion, bool solicited) override;
  void NoticeArming() override { Answer(); }
  void OnEvent() override { written_by_last_event_ = written_; }
  // Keeps a message for the CQE of its receive, if that has room.
  bool Keep(wire::Qpn qpn, uint64_t wr_id, wire::Bytes message);
  // The provider moves the completions over, up to a mark that this leaves.
  void MoveTo(Buffer buffer);

  // By QPN, for the receives of an SRQ.
  std::unordered_map<uint32_t, uint32_t> user_indices;

 private:
  struct Kept {
    uint32_t qpn;
    uint64_t wr_id;
    std::array<std::byte, sizeof(kabi::mlx5::Cqe)> bytes;
  };

  bool Answer() override;
  std::optional<Kept> TakeKept(const ib_uverbs_wc& completion);
  uint32_t Polled() const;
  uintptr_t NextCqe() const;
  void Put(kabi::mlx5::Cqe cqe, kabi::mlx5::CqeKind kind);

  verbs::CompletionQueue& cq_;
  process::Device& device_;
  Buffer buffer_;
  uintptr_t record_;
  std::vector<Kept> kept_;
  uint32_t written_ = 0;
  uint32_t written_by_last_solicited_ = 0;
  uint32_t written_by_last_event_ = 0;
  // The provider takes a mark at once, but its record shows that only after the next poll.
  uint32_t marks_ = 0;
  uint32_t polled_at_marks_ = 0;
};

}  // namespace urxe::kernel::mlx5
