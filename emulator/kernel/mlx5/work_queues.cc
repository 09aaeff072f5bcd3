#include "emulator/kernel/mlx5/work_queues.h"

#include <endian.h>

#include <bit>

#include "emulator/memory/user_struct.h"

namespace urxe::kernel::mlx5 {

namespace abi = kabi::mlx5;
using kabi::QpState;

namespace {

Result<> CheckPlace(const abi::ControlSegment& control, wire::Qpn qpn, uint16_t index) {
  if (const uint32_t named = be32toh(control.qpn_and_segments) >> 8; named != Value(qpn))
    return Refuse(EINVAL, "its qpn is {:#x}", named);
  if (const int named = control.index[0] << 8 | control.index[1]; named != index)
    return Refuse(EINVAL, "its wqe_index is {}", named);
  return {};
}

}  // namespace

WorkQueues::WorkQueues(Doorbells& doorbells, verbs::QueuePair& qp, uintptr_t user_handle,
                       process::Device& device, const mlx5_ib_create_qp& command)
    : Queue(doorbells, user_handle),
      qp_(qp),
      device_(device),
      command_(command),
      ring_{command.buf_addr + (uint64_t{command.rq_wqe_count} << command.rq_wqe_shift),
            command.sq_wqe_count * abi::kBlock} {
  if (ring_.size != 0) {
    ring_region_.emplace(device, nullptr, qp.GetRelations().domain,
                         memory::Region{.memory = {ring_.start, ring_.size}, .iova = ring_.start},
                         nullptr);
    ring_.key = ring_region_->Lkey();
  }
  if (CqeRing* cq = SharedReceivesCq()) cq->user_indices[Value(qp.Number())] = command.uidx;
}

WorkQueues::~WorkQueues() {
  if (CqeRing* cq = SharedReceivesCq()) cq->user_indices.erase(Value(qp_.Number()));
}

CqeRing* WorkQueues::SharedReceivesCq() const {
  const verbs::QueuePair::Relations& relations = qp_.GetRelations();
  return relations.srq ? static_cast<CqeRing*>(relations.receive_cq->Program()) : nullptr;
}

bool WorkQueues::Scatters(uint64_t wr_id, wire::Bytes message) {
  const auto& cq = qp_.GetRelations().receive_cq;
  return (command_.flags & MLX5_QP_FLAG_SCATTER_CQE) != 0 && cq &&
         static_cast<CqeRing*>(cq->Program())->Keep(qp_.Number(), wr_id, message);
}

bool WorkQueues::Answer() {
  // A receive rings no doorbell. It is fetched when a packet comes, or else to be flushed.
  const bool flushes = qp_.State() == QpState::kError && command_.rq_wqe_count != 0;
  const bool any_receive = flushes && TakeReceives();
  if (any_receive) qp_.StartFed(0);
  if (!flushes || any_receive) last_flush_ = kNever;
  if (flushes) doorbells_.LookAgain(last_flush_);
  return (posting_ == 0 && TakeSends()) || any_receive;
}

void WorkQueues::OnRing(Doorbells::Ring ring) {
  if (ring == Doorbells::Ring::kToCome) {
    ++posting_;
    return;
  }
  --posting_;
  TakeSends(/*in_post=*/true);
}

bool WorkQueues::TakeReceives() {
  if (command_.rq_wqe_count == 0 || qp_.State() == QpState::kReset) return false;
  const uint16_t posted =
      ReadRecord(command_.db_addr + abi::kReceiveCounter).value_or(receives_taken_);
  const uint16_t before = receives_taken_;
  for (; receives_taken_ != posted; ++receives_taken_) {
    std::array<std::byte, abi::kLargestReceiveWqe> copy;
    const std::span segments = std::span(copy).first(1U << command_.rq_wqe_shift);
    if (!memory::Load(command_.buf_addr + receives_taken_ % command_.rq_wqe_count * segments.size(),
                      segments))
      break;
    Sges room;
    const std::span sges = DecodeReceive(segments, room);
    const WqeName name{.counter = receives_taken_, .user_index = command_.uidx};
    if (!qp_.FeedReceive({name.AsWrId(), sges.data(), static_cast<uint32_t>(sges.size())})) break;
  }
  return receives_taken_ != before;
}

bool WorkQueues::TakeSends(bool in_post) {
  if (ring_.size == 0 || qp_.State() < QpState::kRts) return false;
  const uint16_t posted = ReadRecord(command_.db_addr + abi::kSendCounter).value_or(sends_taken_);
  if (sends_taken_ == posted) return false;
  const check::OutsideCall outside(!in_post);
  const uint16_t before = sends_taken_;
  uint32_t fed = 0;
  while (sends_taken_ != posted && qp_.UnfinishedSends() < qp_.Capacities().max_send_wr) {
    const auto control = memory::LoadStruct<abi::ControlSegment>(
        ring_.start + sends_taken_ * abi::kBlock % ring_.size);
    if (!control) break;
    const uint64_t wr_id = WqeName{sends_taken_, control->opcode, true, command_.uidx}.AsWrId();
    const bool flushes = qp_.State() == QpState::kError || qp_.State() == QpState::kSqe;
    if (control->opcode == abi::Opcode::kNop && !flushes) {
      // Its completion stands for all before it.
      if (qp_.UnfinishedSends() != 0) break;
      if ((control->flags & abi::ControlSegment::kSignalled) != 0) qp_.CompleteAtOnce(wr_id);
    } else {
      SendWqe wqe;
      qp_.FeedSend(wr_id, Decode(SegmentsOf(*control), wqe));
      ++fed;
    }
    const uint32_t blocks = (SegmentsOf(*control) * abi::kSegment + abi::kBlock - 1) / abi::kBlock;
    sends_taken_ += std::min<uint16_t>(blocks, posted - sends_taken_);
  }
  if (fed != 0) qp_.StartFed(fed);
  return sends_taken_ != before;
}

Result<kabi::SendRequest> WorkQueues::Decode(uint32_t segments, SendWqe& wqe) {
  std::array<std::byte, abi::kLargestSendWqe> copy;
  const std::span bytes = std::span(copy).first(segments * abi::kSegment);
  const uint32_t offset = sends_taken_ * abi::kBlock % ring_.size;
  const size_t first = std::min<size_t>(bytes.size(), ring_.size - offset);
  if (bytes.size() > ring_.size || !memory::Load(ring_.start + offset, bytes.first(first)) ||
      !memory::Load(ring_.start, bytes.subspan(first)))
    return Refuse(EINVAL, "ds {} is more than its queue holds", segments);
  if (auto own = CheckPlace(memory::Padded<abi::ControlSegment>(bytes), qp_.Number(), sends_taken_);
      !own)
    return Pass(own);
  if (auto decoded = DecodeSend(bytes, qp_.Type(), ring_, offset, wqe); !decoded)
    return Pass(decoded);
  if (qp_.Type() != kabi::QpType::kUd || FindOperation(wqe.request.opcode)->IsLocal())
    return wqe.request;
  return HandleFor(wqe).map([&](uint32_t handle) {
    wqe.request.address_handle = handle;
    return wqe.request;
  });
}

Result<uint32_t> WorkQueues::HandleFor(SendWqe& wqe) {
  ib_uverbs_qp_dest& vector = wqe.destination;
  vector.port_num = qp_.Port().number;
  if (!qp_.Port().infiniband) {
    // There the LID's place has a UDP port.
    vector.dlid = 0;
    vector.is_global = wqe.has_route ? 1 : 0;
  }
  const auto key = std::bit_cast<decltype(destinations_)::key_type>(vector);
  if (const auto known = destinations_.find(key); known != destinations_.end())
    return known->second.Number();
  return verbs::PathOf(vector, device_).map([&](verbs::Path path) {
    if (path.route.destination.IsMulticast()) path.route.hop_limit = vector.hop_limit;
    return destinations_.try_emplace(key, device_, nullptr, qp_.GetRelations().domain, path)
        .first->second.Number();
  });
}

uint32_t SharedWorkQueue::WqeSize(uint32_t max_sge) {
  return std::bit_ceil((std::max(max_sge, 1U) + 1) * abi::kSegment);
}

SharedWorkQueue::SharedWorkQueue(verbs::SharedReceiveQueue& srq, const mlx5_ib_create_srq& command)
    : srq_(srq),
      command_(command),
      entries_(std::bit_ceil(srq.Query().max_wr + 1)),
      wqe_size_(WqeSize(srq.Query().max_sge)) {
  if (srq.Cq() == nullptr) command_.uidx = WqeName::kNoUserIndex;
}

void SharedWorkQueue::FetchReceives() {
  const uint16_t posted = ReadRecord(command_.db_addr).value_or(taken_);
  for (; taken_ != posted; ++taken_) {
    std::array<std::byte, abi::kLargestReceiveWqe> copy;
    const std::span bytes = std::span(copy).first(wqe_size_);
    if (!memory::Load(command_.buf_addr + uintptr_t{next_} * wqe_size_, bytes)) return;
    Sges room;
    const std::span sges = DecodeReceive(bytes.subspan(sizeof(abi::NextSegment)), room);
    const WqeName name{.counter = next_, .user_index = command_.uidx};
    if (!srq_.FeedReceive({name.AsWrId(), sges.data(), static_cast<uint32_t>(sges.size())})) return;
    next_ = be16toh(memory::Padded<abi::NextSegment>(bytes).next) % entries_;
  }
}

}  // namespace urxe::kernel::mlx5
