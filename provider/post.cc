#include "provider/post.h"

#include <array>
#include <cerrno>

#include "provider/context.h"
#include "provider/datagram.h"
#include "provider/quarantine.h"
#include "provider/srq.h"

namespace urxe::provider {
namespace {

using kabi::SendRequest;
using kabi::WrOpcode;

static_assert(sizeof(ibv_sge) == sizeof(rxe_sge) &&
              offsetof(ibv_sge, lkey) == offsetof(rxe_sge, lkey));

void SetBinding(SendRequest& request, const ibv_mw* mw, uint32_t rkey,
                const ibv_mw_bind_info& binding) {
  request.window = mw != nullptr ? mw->rkey : 0;
  request.rkey = rkey;
  request.window_region = binding.mr != nullptr ? binding.mr->lkey : 0;
  request.remote_addr = binding.addr;
  request.length = binding.length;
  request.window_access = binding.mw_access_flags;
}

SendRequest TranslateSend(ibv_qp_type type, const ibv_send_wr& wr) {
  SendRequest request{.wr_id = wr.wr_id,
                      .sges = reinterpret_cast<const rxe_sge*>(wr.sg_list),
                      .num_sge = static_cast<uint32_t>(wr.num_sge),
                      .opcode = static_cast<WrOpcode>(wr.opcode),
                      .flags = wr.send_flags,
                      .immediate = wr.imm_data};
  if (type == IBV_QPT_XRC_SEND) request.xrc_srq = wr.qp_type.xrc.remote_srqn;
  if (type == IBV_QPT_UD) {
    // With another opcode, these fields may hold anything.
    if (wr.opcode != IBV_WR_SEND && wr.opcode != IBV_WR_SEND_WITH_IMM) return request;
    request.address_handle = NumberOf(wr.wr.ud.ah);
    request.remote_qpn = wr.wr.ud.remote_qpn;
    request.remote_qkey = wr.wr.ud.remote_qkey;
  } else if (request.opcode == WrOpcode::kBindWindow) {
    SetBinding(request, wr.bind_mw.mw, wr.bind_mw.rkey, wr.bind_mw.bind_info);
  } else if (request.opcode == WrOpcode::kCompareSwap || request.opcode == WrOpcode::kFetchAdd) {
    request.remote_addr = wr.wr.atomic.remote_addr;
    request.rkey = wr.wr.atomic.rkey;
    request.compare_add = wr.wr.atomic.compare_add;
    request.swap = wr.wr.atomic.swap;
  } else {
    request.remote_addr = wr.wr.rdma.remote_addr;
    request.rkey = wr.wr.rdma.rkey;
  }
  return request;
}

kabi::ReceiveRequest TranslateReceive(const ibv_recv_wr& wr) {
  return {wr.wr_id, reinterpret_cast<const rxe_sge*>(wr.sg_list),
          static_cast<uint32_t>(wr.num_sge)};
}

template <typename Wr, typename Translate, typename Post>
int PostList(Wr* list, Wr** refused, Translate translate, Post post) {
  // As many as the link sends in one batch.
  std::array<decltype(translate(*list)), 64> requests;
  for (auto part = kabi::ListPart::kFirst; list != nullptr; part = kabi::ListPart::kLater) {
    uint32_t count = 0;
    for (const Wr* wr = list; wr != nullptr && count < requests.size(); wr = wr->next)
      requests[count++] = translate(*wr);
    const kabi::Posted posted = post(requests.data(), count, part);
    for (uint32_t i = 0; i < posted.count; ++i) list = list->next;
    if (posted.error != 0) {
      if (refused != nullptr) *refused = list;
      return errno = posted.error;
    }
  }
  return 0;
}

Builder& BuilderOf(ibv_qp_ex* qp) { return Qp::Of(qp).builder; }

SendRequest Begin(const ibv_qp_ex* qp, WrOpcode opcode, uint32_t rkey = 0, uint64_t address = 0) {
  return {.wr_id = qp->wr_id,
          .remote_addr = address,
          .opcode = opcode,
          .flags = qp->wr_flags,
          .rkey = rkey};
}

template <WrOpcode kOpcode>
void AddRemote(ibv_qp_ex* qp, uint32_t rkey, uint64_t address) {
  BuilderOf(qp).Add(Begin(qp, kOpcode, rkey, address));
}

void AddSend(ibv_qp_ex* qp) { BuilderOf(qp).Add(Begin(qp, WrOpcode::kSend)); }

// The word is immediate data, or a key to invalidate.
template <WrOpcode kOpcode>
void AddWithWord(ibv_qp_ex* qp, uint32_t word) {
  SendRequest request = Begin(qp, kOpcode);
  request.immediate = word;
  BuilderOf(qp).Add(request);
}

void AddWriteWithImm(ibv_qp_ex* qp, uint32_t rkey, uint64_t address, __be32 immediate) {
  SendRequest request = Begin(qp, WrOpcode::kWriteWithImm, rkey, address);
  request.immediate = immediate;
  BuilderOf(qp).Add(request);
}

void AddCompareSwap(ibv_qp_ex* qp, uint32_t rkey, uint64_t address, uint64_t compare,
                    uint64_t swap) {
  SendRequest request = Begin(qp, WrOpcode::kCompareSwap, rkey, address);
  request.compare_add = compare;
  request.swap = swap;
  BuilderOf(qp).Add(request);
}

void AddFetchAdd(ibv_qp_ex* qp, uint32_t rkey, uint64_t address, uint64_t add) {
  SendRequest request = Begin(qp, WrOpcode::kFetchAdd, rkey, address);
  request.compare_add = add;
  BuilderOf(qp).Add(request);
}

void AddAtomicWrite(ibv_qp_ex* qp, uint32_t rkey, uint64_t address, const void* eight_bytes) {
  BuilderOf(qp).AddAtomicWrite(Begin(qp, WrOpcode::kAtomicWrite, rkey, address), eight_bytes);
}

void AddFlush(ibv_qp_ex* qp, uint32_t rkey, uint64_t address, size_t length, uint8_t type,
              uint8_t level) {
  SendRequest request = Begin(qp, WrOpcode::kFlush, rkey, address);
  request.length = length;
  request.placement = type;
  request.selectivity = level;
  BuilderOf(qp).Add(request);
}

void AddBind(ibv_qp_ex* qp, ibv_mw* mw, uint32_t rkey, const ibv_mw_bind_info* binding) {
  SendRequest request = Begin(qp, WrOpcode::kBindWindow);
  SetBinding(request, mw, rkey, *binding);
  BuilderOf(qp).Add(request);
}

void SetSgeList(ibv_qp_ex* qp, size_t count, const ibv_sge* sges) {
  BuilderOf(qp).SetSges({sges, count});
}

void SetSge(ibv_qp_ex* qp, uint32_t lkey, uint64_t address, uint32_t length) {
  const ibv_sge sge{address, length, lkey};
  SetSgeList(qp, 1, &sge);
}

void SetInlineList(ibv_qp_ex* qp, size_t count, const ibv_data_buf* buffers) {
  BuilderOf(qp).SetInline({buffers, count});
}

void SetInline(ibv_qp_ex* qp, void* address, size_t length) {
  const ibv_data_buf buffer{address, length};
  SetInlineList(qp, 1, &buffer);
}

}  // namespace

int PostSend(ibv_qp* qp, ibv_send_wr* list, ibv_send_wr** refused) {
  return PostList(
      list, refused, [&](const ibv_send_wr& wr) { return TranslateSend(qp->qp_type, wr); },
      [&](const SendRequest* requests, uint32_t count, kabi::ListPart part) {
        if (const int error = CheckAlive(*qp, Qp::Of(qp).cookie)) return kabi::Posted{error};
        return DataPath().post_send(Qp::Of(qp).cookie, requests, count, kabi::PostApi::kPostSend,
                                    part);
      });
}

int PostRecv(ibv_qp* qp, ibv_recv_wr* list, ibv_recv_wr** refused) {
  return PostList(list, refused, TranslateReceive,
                  [&](const kabi::ReceiveRequest* requests, uint32_t count, kabi::ListPart part) {
                    if (const int error = CheckAlive(*qp, Qp::Of(qp).cookie))
                      return kabi::Posted{error};
                    return DataPath().post_receive(Qp::Of(qp).cookie, requests, count, part);
                  });
}

int PostSrqRecv(ibv_srq* srq, ibv_recv_wr* list, ibv_recv_wr** refused) {
  return PostList(list, refused, TranslateReceive,
                  [&](const kabi::ReceiveRequest* requests, uint32_t count, kabi::ListPart part) {
                    if (const int error = CheckAlive(*srq, Srq::Of(srq).cookie))
                      return kabi::Posted{error};
                    return DataPath().post_srq_receive(Srq::Of(srq).cookie, requests, count, part);
                  });
}

int BindMw(ibv_qp* qp, ibv_mw* mw, ibv_mw_bind* bind) {
  ibv_send_wr wr{.wr_id = bind->wr_id, .opcode = IBV_WR_BIND_MW, .send_flags = bind->send_flags};
  wr.bind_mw = {mw, ibv_inc_rkey(mw->rkey), bind->bind_info};
  const int error = PostSend(qp, &wr, nullptr);
  if (error == 0) mw->rkey = wr.bind_mw.rkey;
  return error;
}

void InstallBuilder(Qp& qp, uint64_t send_ops, const ibv_qp_cap& capacities) {
  const auto if_asked = [&](uint64_t operation, auto* function) {
    return (send_ops & operation) != 0 ? function : nullptr;
  };
  qp.builder.SetCapacities(capacities);
  ibv_qp_ex& ex = qp.verbs.ex;
  ex.wr_send = if_asked(kabi::kOpSend, AddSend);
  ex.wr_send_imm = if_asked(kabi::kOpSendWithImm, AddWithWord<WrOpcode::kSendWithImm>);
  ex.wr_send_inv =
      if_asked(kabi::kOpSendWithInvalidate, AddWithWord<WrOpcode::kSendWithInvalidate>);
  ex.wr_local_inv = if_asked(kabi::kOpLocalInvalidate, AddWithWord<WrOpcode::kLocalInvalidate>);
  ex.wr_bind_mw = if_asked(kabi::kOpBindWindow, AddBind);
  ex.wr_rdma_write = if_asked(kabi::kOpWrite, AddRemote<WrOpcode::kWrite>);
  ex.wr_rdma_write_imm = if_asked(kabi::kOpWriteWithImm, AddWriteWithImm);
  ex.wr_rdma_read = if_asked(kabi::kOpRead, AddRemote<WrOpcode::kRead>);
  ex.wr_atomic_cmp_swp = if_asked(kabi::kOpCompareSwap, AddCompareSwap);
  ex.wr_atomic_fetch_add = if_asked(kabi::kOpFetchAdd, AddFetchAdd);
  ex.wr_atomic_write = if_asked(kabi::kOpAtomicWrite, AddAtomicWrite);
  ex.wr_set_ud_addr = [](ibv_qp_ex* built, ibv_ah* ah, uint32_t qpn, uint32_t qkey) {
    BuilderOf(built).SetDatagram(NumberOf(ah), qpn, qkey);
  };
  ex.wr_set_xrc_srqn = [](ibv_qp_ex* built, uint32_t number) {
    BuilderOf(built).SetXrcSrq(number);
  };
  ex.wr_set_sge = SetSge;
  ex.wr_set_sge_list = SetSgeList;
  ex.wr_set_inline_data = SetInline;
  ex.wr_set_inline_data_list = SetInlineList;
  ex.wr_start = [](ibv_qp_ex* started) { BuilderOf(started).Start(); };
  ex.wr_complete = [](ibv_qp_ex* built) {
    const int error = CheckAlive(built->qp_base, Qp::Of(built).cookie);
    if (error == 0) return BuilderOf(built).Complete(Qp::Of(built).cookie);
    BuilderOf(built).Abort();
    return error;
  };
  ex.wr_abort = [](ibv_qp_ex* built) { BuilderOf(built).Abort(); };
  qp.verbs.MarkExtended(if_asked(kabi::kOpFlush, AddFlush));
}

}  // namespace urxe::provider
