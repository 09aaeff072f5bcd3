#pragma once

#include <array>

#include "tools/dev/benchmark/device.h"

namespace urxe::benchmark {

inline constexpr int kAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;

// A device whose RC QPs are connected to each other.
class LoopDevice : protected OpenDevice {
 public:
  ibv_cq* CreateCq(int entries) const {
    ibv_cq* cq = ibv_create_cq(pd_->context, entries, nullptr, nullptr, 0);
    Check(cq != nullptr, "ibv_create_cq");
    return cq;
  }

  ibv_mr* Register(void* start, size_t size) const {
    ibv_mr* mr = ibv_reg_mr(pd_, start, size, kAccess);
    Check(mr != nullptr, "ibv_reg_mr");
    return mr;
  }

  ibv_qp* CreateQp(ibv_cq* cq, uint32_t depth) const {
    ibv_qp_init_attr initial = {
        .send_cq = cq,
        .recv_cq = cq,
        .cap = {.max_send_wr = depth, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC};
    ibv_qp* qp = ibv_create_qp(pd_, &initial);
    Check(qp != nullptr, "ibv_create_qp");
    return qp;
  }

  // Takes `qp` to RTS, and returns it.
  ibv_qp* Connect(ibv_qp* qp, const ibv_qp* peer) const {
    const ibv_qp_attr attributes = {.path_mtu = IBV_MTU_1024,
                                    .dest_qp_num = peer->qp_num,
                                    .qp_access_flags = kAccess,
                                    .ah_attr = RouteToSelf(),
                                    .max_rd_atomic = 16,
                                    .max_dest_rd_atomic = 16,
                                    .port_num = 1,
                                    .timeout = 14,
                                    .retry_cnt = 7};
    MoveTo(qp, IBV_QPS_INIT, attributes, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    MoveTo(qp, IBV_QPS_RTR, attributes,
           IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
               IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    MoveTo(qp, IBV_QPS_RTS, attributes,
           IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
               IBV_QP_RNR_RETRY);
    return qp;
  }
};

// WRITEs that are posted together share their system calls.
inline constexpr size_t kBatch = 32;

// Posts kCount WRITEs from the word at `source` to the next, and waits for the last.
template <size_t kCount>
void WriteWords(ibv_qp* qp, const void* source, auto next_key) {
  const auto address = reinterpret_cast<uintptr_t>(source);
  std::array<ibv_sge, kCount> pieces;
  std::array<ibv_send_wr, kCount> requests;
  for (size_t i = 0; i < kCount; ++i) {
    const bool is_last = i + 1 == kCount;
    pieces[i] = {address, sizeof(uint64_t), next_key()};
    requests[i] = {.next = is_last ? nullptr : &requests[i + 1],
                   .sg_list = &pieces[i],
                   .num_sge = 1,
                   .opcode = IBV_WR_RDMA_WRITE,
                   .send_flags = is_last ? unsigned{IBV_SEND_SIGNALED} : 0,
                   .wr = {.rdma = {address + sizeof(uint64_t), next_key()}}};
  }
  ibv_send_wr* refused = nullptr;
  CheckVerb(ibv_post_send(qp, requests.data(), &refused), "ibv_post_send");
  ibv_wc completion = {};
  int polled = 0;
  while (polled == 0) polled = ibv_poll_cq(qp->send_cq, 1, &completion);
  Check(polled == 1, "ibv_poll_cq");
  if (completion.status != IBV_WC_SUCCESS)
    throw std::runtime_error(ibv_wc_status_str(completion.status));
}

}  // namespace urxe::benchmark
