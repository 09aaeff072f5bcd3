#include "provider/post.h"

#include <array>
#include <cerrno>

#include "provider/context.h"

namespace urxe::provider {
namespace {

using kabi::SendRequest;
using kabi::WrOpcode;

static_assert(sizeof(ibv_sge) == sizeof(rxe_sge) &&
              offsetof(ibv_sge, lkey) == offsetof(rxe_sge, lkey));

SendRequest Translate(const ibv_send_wr& wr) {
  SendRequest request{.wr_id = wr.wr_id,
                      .sges = reinterpret_cast<const rxe_sge*>(wr.sg_list),
                      .num_sge = static_cast<uint32_t>(wr.num_sge),
                      .opcode = static_cast<WrOpcode>(wr.opcode),
                      .flags = wr.send_flags,
                      .immediate = wr.imm_data};
  if (request.opcode == WrOpcode::kCompareSwap || request.opcode == WrOpcode::kFetchAdd) {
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

kabi::ReceiveRequest Translate(const ibv_recv_wr& wr) {
  return {wr.wr_id, reinterpret_cast<const rxe_sge*>(wr.sg_list),
          static_cast<uint32_t>(wr.num_sge)};
}

template <typename Wr, typename Post>
int PostList(Wr* list, Wr** refused, Post post) {
  // As many as the link sends in one batch.
  std::array<decltype(Translate(*list)), 64> requests;
  while (list != nullptr) {
    uint32_t count = 0;
    for (const Wr* wr = list; wr != nullptr && count < requests.size(); wr = wr->next)
      requests[count++] = Translate(*wr);
    const kabi::Posted posted = post(requests.data(), count);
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

void AddSendWithImm(ibv_qp_ex* qp, __be32 immediate) {
  SendRequest request = Begin(qp, WrOpcode::kSendWithImm);
  request.immediate = immediate;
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
  request.flush_length = length;
  request.placement = type;
  request.selectivity = level;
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
  return PostList(list, refused, [&](const SendRequest* requests, uint32_t count) {
    return DataPath().post_send(Qp::Of(qp).cookie, requests, count, kabi::PostApi::kPostSend);
  });
}

int PostRecv(ibv_qp* qp, ibv_recv_wr* list, ibv_recv_wr** refused) {
  return PostList(list, refused, [&](const kabi::ReceiveRequest* requests, uint32_t count) {
    return DataPath().post_receive(Qp::Of(qp).cookie, requests, count);
  });
}

void InstallBuilder(Qp& qp, uint64_t send_ops, const ibv_qp_cap& capacities) {
  const auto if_asked = [&](uint64_t operation, auto* function) {
    return (send_ops & operation) != 0 ? function : nullptr;
  };
  qp.builder.SetCapacities(capacities);
  qp.verbs.MarkExtended(if_asked(kabi::kOpFlush, AddFlush));
  ibv_qp_ex& ex = qp.verbs.ex;
  ex.wr_send = if_asked(kabi::kOpSend, AddSend);
  ex.wr_send_imm = if_asked(kabi::kOpSendWithImm, AddSendWithImm);
  ex.wr_rdma_write = if_asked(kabi::kOpWrite, AddRemote<WrOpcode::kWrite>);
  ex.wr_rdma_write_imm = if_asked(kabi::kOpWriteWithImm, AddWriteWithImm);
  ex.wr_rdma_read = if_asked(kabi::kOpRead, AddRemote<WrOpcode::kRead>);
  ex.wr_atomic_cmp_swp = if_asked(kabi::kOpCompareSwap, AddCompareSwap);
  ex.wr_atomic_fetch_add = if_asked(kabi::kOpFetchAdd, AddFetchAdd);
  ex.wr_atomic_write = if_asked(kabi::kOpAtomicWrite, AddAtomicWrite);
  ex.wr_set_sge = SetSge;
  ex.wr_set_sge_list = SetSgeList;
  ex.wr_set_inline_data = SetInline;
  ex.wr_set_inline_data_list = SetInlineList;
  ex.wr_start = [](ibv_qp_ex* started) { BuilderOf(started).Start(); };
  ex.wr_complete = [](ibv_qp_ex* built) { return BuilderOf(built).Complete(Qp::Of(built).cookie); };
  ex.wr_abort = [](ibv_qp_ex* built) { BuilderOf(built).Abort(); };
}

}  // namespace urxe::provider
