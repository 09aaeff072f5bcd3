#include "emulator/kernel/mlx5/cqe_ring.h"

#include <endian.h>

#include <cstring>

#include "emulator/memory/fault_guard.h"
#include "emulator/memory/user_struct.h"

namespace urxe::kernel::mlx5 {
namespace {

namespace abi = kabi::mlx5;

// The first arming writes zeros, so we leave this in its place. No arming has these bits.
constexpr uint32_t kArmingSeen = UINT32_MAX;

template <typename Access>
std::optional<uint32_t> OnWord(uintptr_t address, Access access) {
  uint32_t value = 0;
  if (!memory::Guarded(
          [&] { value = access(std::atomic_ref(*reinterpret_cast<uint32_t*>(address))); }))
    return std::nullopt;
  return be32toh(value);
}

uint32_t TakeArming(uintptr_t record) {
  return OnWord(record + abi::kCqArming,
                [](std::atomic_ref<uint32_t> word) {
                  return word == kArmingSeen ? kArmingSeen : word.exchange(kArmingSeen);
                })
      .value_or(kArmingSeen);
}

// How far the first index is ahead. The records have 24 bits of one.
int32_t Ahead(uint32_t index, uint32_t other) {
  return static_cast<int32_t>((index - other) << 8) >> 8;
}

uint8_t SyndromeOf(kabi::WcStatus status) {
  const auto number = static_cast<uint8_t>(status);
  if (status <= kabi::WcStatus::kWindowBindError) return number;
  // These follow from 0x10 on. The provider takes any other for a general error.
  return status <= kabi::WcStatus::kRnrRetryExceeded
             ? 0x10 + number - static_cast<uint8_t>(kabi::WcStatus::kBadResponse)
             : 0xff;
}

abi::CqeKind KindOfReceive(const ib_uverbs_wc& completion) {
  if (kabi::WcOpcode{completion.opcode} == kabi::WcOpcode::kReceiveWriteWithImm)
    return abi::CqeKind::kWriteWithImm;
  if ((completion.wc_flags & kabi::kWcWithInvalidate) != 0)
    return abi::CqeKind::kSendWithInvalidate;
  return (completion.wc_flags & kabi::kWcWithImm) != 0 ? abi::CqeKind::kSendWithImm
                                                       : abi::CqeKind::kSend;
}

}  // namespace

std::optional<uint32_t> ReadRecord(uintptr_t word) {
  return OnWord(word, [](std::atomic_ref<uint32_t> each) { return each.load(); });
}

CqeRing::CqeRing(Doorbells& doorbells, verbs::CompletionQueue& cq, uintptr_t user_handle,
                 process::Device& device, Buffer buffer, uintptr_t record)
    : Queue(doorbells, user_handle), cq_(cq), device_(device), buffer_(buffer), record_(record) {
  TakeArming(record_);
}

uint32_t CqeRing::Polled() const {
  return ReadRecord(record_ + abi::kCqConsumerIndex).value_or(written_);
}

uint32_t CqeRing::Waiting() const {
  const uint32_t polled = Polled();
  return std::max(Ahead(written_, polled + (polled == polled_at_marks_ ? marks_ : 0)), 0);
}

bool CqeRing::Answer() {
  const uint32_t arming = TakeArming(record_);
  if (arming == kArmingSeen) return false;
  const bool solicited_only = (arming & abi::kArmForSolicited) != 0;
  cq_.Arm(solicited_only);
  // It has the consumer's index. A completion after that counts, unless an event has told of it.
  const uint32_t newest = solicited_only ? written_by_last_solicited_ : written_;
  if (std::cmp_less(written_ - newest, Ahead(written_, arming)) &&
      written_ - newest < written_ - written_by_last_event_)
    cq_.Notify();
  return true;
}

bool CqeRing::Keep(wire::Qpn qpn, uint64_t wr_id, wire::Bytes message) {
  if (message.empty() || message.size() > buffer_.entry_size / 2) return false;
  std::ranges::copy(message, kept_.emplace_back(Kept{Value(qpn), wr_id}).bytes.begin());
  return true;
}

std::optional<CqeRing::Kept> CqeRing::TakeKept(const ib_uverbs_wc& completion) {
  const auto found = std::ranges::find_if(kept_, [&](const Kept& each) {
    return each.qpn == completion.qp_num && each.wr_id == completion.wr_id;
  });
  if (found == kept_.end()) return std::nullopt;
  const Kept kept = *found;
  kept_.erase(found);
  return kept;
}

void CqeRing::Write(const ib_uverbs_wc& completion, bool solicited) {
  const auto wqe = std::bit_cast<WqeName>(completion.wr_id);
  const kabi::WcStatus status{completion.status};
  const std::optional<Kept> message = TakeKept(completion);
  const auto of_qp = wqe.user_index == WqeName::kNoUserIndex ? user_indices.find(completion.qp_num)
                                                             : user_indices.end();
  abi::Cqe cqe{
      .user_index = htobe32(of_qp != user_indices.end() ? of_qp->second : wqe.user_index),
      .opcode_and_qpn = htobe32(static_cast<uint32_t>(wqe.opcode) << 24 | completion.qp_num),
      .wqe_counter = htobe16(wqe.counter)};
  if (solicited || status != kabi::WcStatus::kSuccess) written_by_last_solicited_ = written_ + 1;
  if (status != kabi::WcStatus::kSuccess) {
    cqe.timestamp = htobe64(SyndromeOf(status));
    return Put(cqe, wqe.is_send ? abi::CqeKind::kRequestError : abi::CqeKind::kResponderError);
  }
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  cqe.timestamp = htobe64(kabi::Ticks(now.count(), device_.GetProfile().hca_core_clock));
  cqe.size = htobe32(completion.byte_len);
  if (wqe.is_send) return Put(cqe, abi::CqeKind::kRequest);

  const abi::CqeKind kind = KindOfReceive(completion);
  const bool has_grh = (completion.wc_flags & kabi::kWcGrh) != 0;
  cqe.immediate = kind == abi::CqeKind::kSend ? htobe32(completion.pkey_index)
                  : kind == abi::CqeKind::kSendWithInvalidate
                      ? htobe32(completion.ex.invalidate_rkey)
                      : completion.ex.imm_data;
  cqe.path_bits = completion.dlid_path_bits;
  cqe.source_lid = htobe16(completion.slid);
  cqe.flags_and_source_qpn =
      htobe32((has_grh ? 1U : 0U) << 28 | (completion.sl & 15) << 24 | completion.src_qp);
  if (message && completion.byte_len <= sizeof(cqe) / 2) {
    // It takes the place of the fields that only a datagram needs.
    std::memcpy(&cqe, message->bytes.data(), completion.byte_len);
    cqe.kind_and_owner = abi::Cqe::kHasMessage;
  } else if (message) {
    std::ignore = memory::StoreCut({NextCqe() - sizeof(cqe), sizeof(cqe)}, message->bytes);
    cqe.kind_and_owner = abi::Cqe::kFollowsMessage;
  }
  Put(cqe, kind);
}

uintptr_t CqeRing::NextCqe() const {
  return buffer_.start + (written_ % buffer_.entries + uintptr_t{1}) * buffer_.entry_size -
         sizeof(abi::Cqe);
}

void CqeRing::Put(abi::Cqe cqe, abi::CqeKind kind) {
  cqe.kind_and_owner |=
      static_cast<uint8_t>(kind) << 4 | ((written_ & buffer_.entries) != 0 ? 1 : 0);
  // The owner is in the last word, which lands last.
  std::ignore = memory::StoreCut({NextCqe(), sizeof(cqe)}, cqe);
  ++written_;
}

void CqeRing::MoveTo(Buffer buffer) {
  const uint32_t polled = Polled();
  marks_ = std::exchange(polled_at_marks_, polled) == polled ? marks_ + 1 : 1;
  Put({}, abi::CqeKind::kResized);
  buffer_ = buffer;
}

}  // namespace urxe::kernel::mlx5
