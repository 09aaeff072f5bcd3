// Decodes the WQEs of a ConnectX. A program may write any bytes into one.
#pragma once

#include <array>
#include <span>

#include "emulator/os/result.h"
#include "kabi/mlx5.h"
#include "kabi/urxe.h"

namespace urxe::kernel::mlx5 {

// Inline data can take two, where it wraps around the end of its queue.
inline constexpr uint32_t kMostSges = kabi::mlx5::kLargestSendWqe / kabi::mlx5::kSegment;
using Sges = std::array<rxe_sge, kMostSges>;

// Where a send WQE lies. Its inline data stays there, and is sent through `key`.
struct SendRing {
  uint64_t start;
  uint32_t size;  // A power of two.
  uint32_t key;
};

// At least 1.
uint32_t SegmentsOf(const kabi::mlx5::ControlSegment& control);

struct SendWqe {
  kabi::SendRequest request;  // It points to `sges`, and has no address handle yet.
  Sges sges;
  ib_uverbs_qp_dest destination;  // On UD. It has no port yet.
  bool has_route;                 // Whether the fields of its GRH are there.
};

// `bytes` are a copy of all its segments, from `offset` in the ring. A refusal names the field.
Result<> DecodeSend(std::span<const std::byte> bytes, kabi::QpType type, const SendRing& ring,
                    uint32_t offset, SendWqe& wqe);

// Returns the SGEs that are in use. There are no more segments than `sges` has room for.
std::span<const rxe_sge> DecodeReceive(std::span<const std::byte> segments, Sges& sges);

}  // namespace urxe::kernel::mlx5
