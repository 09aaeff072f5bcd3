// The WQEs that a program writes for a ConnectX.
#include <endian.h>

#include <bit>

#include "emulator/kernel/mlx5/wqe.h"
#include "tests/fuzz/target.h"

namespace urxe::fuzz::wqes_target {
namespace {

namespace abi = kabi::mlx5;
using kernel::mlx5::SendRing;

constexpr SendRing kRing{.start = 0x10000, .size = 2048, .key = 0x7654'3210};

Start Prepare() {
  return {.longest_input = abi::kLargestSendWqe + 32,
          .goals = {"requests", "refusals", "inline data", "windows", "receives"}};
}

void CheckInlineData(const kernel::mlx5::SendWqe& wqe, uint32_t offset, const Data& bytes) {
  // The program may name that key too, and is then held to its MR like any other.
  constexpr auto kKey = std::bit_cast<std::array<std::byte, 4>>(__builtin_bswap32(kRing.key));
  if (std::search(bytes.begin(), bytes.end(), kKey.begin(), kKey.end()) != bytes.end()) return;
  for (const rxe_sge& sge : std::span(wqe.sges).first(wqe.request.num_sge)) {
    if (sge.lkey != kRing.key) continue;
    Require(sge.addr >= kRing.start && sge.addr + sge.length <= kRing.start + kRing.size,
            "inline data lies outside the ring");
    Require((sge.addr - kRing.start - offset) % kRing.size + sge.length <= bytes.size(),
            "inline data lies outside its WQE");
    Count("inline data");
  }
}

void Fuzz(Input& input) {
  using enum kabi::QpType;
  using enum abi::Opcode;
  const kabi::QpType type = input.Pick({kRc, kUc, kUd, kXrcSend});
  const uint32_t offset = input.Below(kRing.size / abi::kBlock) * abi::kBlock;
  const abi::Opcode opcode = input.Pick({kSend, kSendWithImm, kSendWithInvalidate, kWrite,
                                         kWriteWithImm, kRead, kCompareSwap, kFetchAdd, kUmr});
  constexpr uint32_t kSegmentsOfBind = 9;
  const abi::ControlSegment control = input.Scribbled(abi::ControlSegment{
      .opcode = opcode,
      .qpn_and_segments = htobe32(opcode == kUmr ? input.Near(kSegmentsOfBind) : input.Below(64))});
  Data bytes = BytesOf(control);
  const bool inline_umr = control.opcode == kUmr && !input.Rarely();
  const std::string rest = input.Rest();
  Append(bytes, std::as_bytes(std::span(rest)));
  bytes.resize(size_t{kernel::mlx5::SegmentsOf(control)} * abi::kSegment);
  if (inline_umr && bytes.size() > sizeof(control))
    bytes[sizeof(control)] |= std::byte{abi::UmrSegment::kInline};

  kernel::mlx5::SendWqe wqe{};
  if (kernel::mlx5::DecodeSend(bytes, type, kRing, offset, wqe)) {
    Count(wqe.request.opcode == kabi::WrOpcode::kBindWindow ? "windows" : "requests");
    CheckInlineData(wqe, offset, bytes);
  } else {
    Count("refusals");
  }

  bytes.resize(std::min<size_t>(bytes.size(), abi::kLargestReceiveWqe));
  const size_t sges = kernel::mlx5::DecodeReceive(bytes, wqe.sges).size();
  Require(sges <= bytes.size() / abi::kSegment, "a receive has more SGEs than segments");
  Count("receives");
}

const Target kTarget(Prepare, Fuzz);

}  // namespace
}  // namespace urxe::fuzz::wqes_target
