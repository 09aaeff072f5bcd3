#include "emulator/transport/send_queue.h"

#include <algorithm>
#include <cstring>

#include "emulator/memory/local_buffer.h"
#include "emulator/wire/packet.h"

namespace urxe::transport {
namespace {

using memory::Key;
using wire::Operation;

// The SGEs or the inline data follow the fixed part.
template <typename T, typename Wqe>
T* Tail(Wqe& wqe) {
  return reinterpret_cast<T*>(&wqe + 1);
}

// The rxe ABI has no XRC. Ours uses the word after wr_id, whose name differs between headers.
uint32_t& XrcSrqIn(rxe_send_wr& wr) { return reinterpret_cast<uint32_t*>(&wr)[2]; }
uint32_t XrcSrqIn(const rxe_send_wr& wr) { return reinterpret_cast<const uint32_t*>(&wr)[2]; }

void DecodeRemote(kabi::QpType type, const rxe_send_wr& wr, SendWqe& wqe) {
  if (type == kabi::QpType::kUd) {
    wqe.datagram = {wr.wr.ud.ah_num, wire::Qpn{wr.wr.ud.remote_qpn & wire::kMask24},
                    wr.wr.ud.remote_qkey, &wr.wr.ud.av};
  } else if (wqe.opcode == kabi::WrOpcode::kBindWindow) {
    const auto& bind = wr.wr.mw;
    wqe.binding = {Key{bind.mw_rkey}, Key{bind.rkey}, Key{bind.mr_lkey},
                   bind.addr,         bind.length,    bind.access};
  } else if (wqe.operation->IsAtomic()) {
    wqe.remote_addr = wr.wr.atomic.remote_addr;
    wqe.rkey = wr.wr.atomic.rkey;
    wqe.compare_add = wr.wr.atomic.compare_add;
    wqe.swap = wr.wr.atomic.swap;
  } else if (wqe.operation->Is(Operation::kFlush)) {
    kabi::RxeFlush flush;
    std::memcpy(&flush, &wr.wr, sizeof(flush));
    wqe.remote_addr = flush.remote_addr;
    wqe.rkey = flush.rkey;
    wqe.placement = flush.placement;
    wqe.selectivity = flush.selectivity;
  } else {
    wqe.remote_addr = wr.wr.rdma.remote_addr;
    wqe.rkey = wr.wr.rdma.rkey;
  }
}

void EncodeRemote(kabi::QpType type, const OperationInfo& operation,
                  const kabi::SendRequest& request, rxe_send_wr& wr) {
  if (type == kabi::QpType::kUd) {
    wr.wr.ud.ah_num = request.address_handle;
    wr.wr.ud.remote_qpn = request.remote_qpn;
    wr.wr.ud.remote_qkey = request.remote_qkey;
  } else if (operation.opcode == kabi::WrOpcode::kBindWindow) {
    wr.wr.mw = {request.remote_addr, request.length, request.window_region,
                request.window,      request.rkey,   request.window_access};
  } else if (operation.IsAtomic()) {
    wr.wr.atomic = {request.remote_addr, request.compare_add, request.swap, request.rkey};
  } else if (operation.Is(Operation::kFlush)) {
    const kabi::RxeFlush flush{request.remote_addr, 0, request.rkey, request.placement,
                               request.selectivity};
    std::memcpy(&wr.wr, &flush, sizeof(flush));
  } else {
    wr.wr.rdma = {request.remote_addr, request.rkey};
  }
}

}  // namespace

bool IsInline(const OperationInfo& operation, uint32_t flags) {
  return operation.Has(OperationInfo::kAlwaysInline) ||
         (operation.CarriesData() && (flags & kabi::kSendInline) != 0);
}

Ring::Shape SendQueue::ShapeFor(uint32_t entries, uint32_t max_sge, uint32_t max_inline) {
  // An operation that is always inline needs its word even on a QP with no SGEs or inline data.
  const size_t tail =
      std::max({max_sge * sizeof(rxe_sge), size_t{max_inline}, size_t{kAtomicSize}});
  return Ring::Shape::For(entries, sizeof(rxe_send_wqe) + tail);
}

SendWqe SendQueue::Peek(uint32_t from_oldest) const {
  const auto& entry = ring_.Peek<rxe_send_wqe>(from_oldest);
  const kabi::WrOpcode opcode{entry.wr.opcode};
  SendWqe wqe{.serial = gone_ + from_oldest + 1,
              .wr_id = entry.wr.wr_id,
              .opcode = opcode,
              .operation = FindOperation(opcode),
              .flags = entry.wr.send_flags,
              .immediate = entry.wr.ex.imm_data,
              .length = entry.dma.length,
              .xrc_srq = XrcSrqIn(entry.wr) & wire::kMask24,
              .fits = true};
  if (wqe.operation == nullptr) return wqe;
  DecodeRemote(type_, entry.wr, wqe);
  if (wqe.operation->IsLocal()) {
    wqe.length = 0;
    return wqe;
  }
  if (wqe.operation->Is(Operation::kFlush)) {
    // The length of a whole-MR flush means nothing, so it must not get the flush refused.
    if (wqe.selectivity == wire::kSelectRegion && wqe.length > kLongestRequest) wqe.length = 0;
    return wqe;
  }

  const uint32_t num_sge = entry.dma.num_sge;
  // The stock provider's ibv_wr_set_inline_data sets no flag: it leaves a length without SGEs.
  if (num_sge == 0 && wqe.length != 0) wqe.flags |= kabi::kSendInline;
  if (IsInline(*wqe.operation, wqe.flags)) {
    wqe.fits = wqe.length <= (wqe.operation->CarriesData() ? max_inline_ : kAtomicSize);
    if (wqe.fits) wqe.inline_data = {Tail<const std::byte>(entry), wqe.length};
  } else {
    wqe.fits = num_sge <= max_sge_;
    if (wqe.fits) wqe.sges = {Tail<const rxe_sge>(entry), num_sge};
    // Not the WQE's own figure, which the stock provider gets wrong for lists.
    wqe.length = memory::TotalLength(wqe.sges);
  }
  return wqe;
}

void SendQueue::PushUnknown(uint64_t wr_id) {
  ring_.Vacant<rxe_send_wqe>() = {.wr = {.wr_id = wr_id, .opcode = UINT32_MAX}};
  ring_.Push();
  ++size_;
}

bool SendQueue::Push(const kabi::SendRequest& request) {
  const OperationInfo& operation = *FindOperation(request.opcode);
  const std::span sges(request.sges, request.num_sge);
  auto& entry = ring_.Vacant<rxe_send_wqe>();
  entry.wr.wr_id = request.wr_id;
  entry.wr.opcode = static_cast<uint32_t>(request.opcode);
  entry.wr.send_flags = request.flags;
  entry.wr.ex.imm_data = request.immediate;
  EncodeRemote(type_, operation, request, entry.wr);
  XrcSrqIn(entry.wr) = request.xrc_srq;

  entry.dma.num_sge = 0;
  entry.dma.length = 0;
  if (operation.Is(Operation::kFlush)) {
    entry.dma.length = request.length <= UINT32_MAX ? request.length : 0;
  } else if (IsInline(operation, request.flags)) {
    for (const rxe_sge& sge : sges) {
      if (!memory::Load(sge.addr, {Tail<std::byte>(entry) + entry.dma.length, sge.length}))
        return false;
      entry.dma.length += sge.length;
    }
  } else if (!operation.IsLocal()) {
    entry.dma.num_sge = sges.size();
    std::ranges::copy(sges, Tail<rxe_sge>(entry));
  }
  ring_.Push();
  ++size_;
  return true;
}

}  // namespace urxe::transport
