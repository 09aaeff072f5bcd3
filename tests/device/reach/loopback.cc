// A library in C's style that copies memory with an RDMA WRITE, for programs in any language.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include <infiniband/verbs.h>

namespace {

template <typename T>
T Require(T result, const char* what) {
  if (result) return result;
  std::perror(what);
  std::exit(EXIT_FAILURE);
}

void Connect(ibv_qp* qp) {
  ibv_qp_attr attributes{.path_mtu = IBV_MTU_1024,
                         .dest_qp_num = qp->qp_num,
                         .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
                         .ah_attr = {.grh = {.hop_limit = 1}, .is_global = 1, .port_num = 1},
                         .port_num = 1,
                         .timeout = 14,
                         .retry_cnt = 7};
  Require(ibv_query_gid(qp->context, 1, 0, &attributes.ah_attr.grh.dgid) == 0, "ibv_query_gid");
  const auto enter = [&](ibv_qp_state state, int mask) {
    attributes.qp_state = state;
    Require(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | mask) == 0, "ibv_modify_qp");
  };
  enter(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  enter(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                         IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  enter(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                         IBV_QP_MAX_QP_RD_ATOMIC);
}

struct Copy {
  ibv_qp* qp;
  ibv_mr* source;
  ibv_mr* target;
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): C symbols.
#pragma GCC visibility push(default)
extern "C" {

// The completion will raise an event.
Copy* loopback_start(void* from, void* to, size_t size) {
  ibv_device** devices = Require(ibv_get_device_list(nullptr), "ibv_get_device_list");
  ibv_context* context =
      Require(ibv_open_device(Require(devices[0], "finding a device")), "ibv_open_device");
  ibv_free_device_list(devices);
  ibv_pd* pd = Require(ibv_alloc_pd(context), "ibv_alloc_pd");
  ibv_comp_channel* channel = Require(ibv_create_comp_channel(context), "ibv_create_comp_channel");
  ibv_cq* cq = Require(ibv_create_cq(context, 2, nullptr, channel, 0), "ibv_create_cq");
  ibv_qp_init_attr initial{
      .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RC, .sq_sig_all = 1};
  constexpr int kWritable = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
  const Copy copy{Require(ibv_create_qp(pd, &initial), "ibv_create_qp"),
                  Require(ibv_reg_mr(pd, from, size, 0), "ibv_reg_mr"),
                  Require(ibv_reg_mr(pd, to, size, kWritable), "ibv_reg_mr")};
  Connect(copy.qp);
  ibv_sge source{reinterpret_cast<uintptr_t>(from), static_cast<uint32_t>(size), copy.source->lkey};
  ibv_send_wr request{.sg_list = &source, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE};
  request.wr.rdma = {reinterpret_cast<uintptr_t>(to), copy.target->rkey};
  ibv_send_wr* refused = nullptr;
  Require(ibv_req_notify_cq(cq, 0) == 0 && ibv_post_send(copy.qp, &request, &refused) == 0,
          "ibv_post_send");
  return new Copy(copy);
}

int loopback_channel(const Copy* copy) { return copy->qp->send_cq->channel->fd; }

// `event` is what was read from the channel.
void loopback_finish(Copy* copy, uint64_t event) {
  ibv_cq* cq = copy->qp->send_cq;
  ibv_comp_channel* channel = cq->channel;
  ibv_pd* pd = copy->qp->pd;
  ibv_context* context = pd->context;
  Require(event == reinterpret_cast<uintptr_t>(cq), "the event");
  ibv_ack_cq_events(cq, 1);
  ibv_wc completion{};
  Require(ibv_poll_cq(cq, 1, &completion) == 1 && completion.status == IBV_WC_SUCCESS, "the WRITE");
  Require(ibv_destroy_qp(copy->qp) == 0 && ibv_destroy_cq(cq) == 0 &&
              ibv_destroy_comp_channel(channel) == 0 && ibv_dereg_mr(copy->source) == 0 &&
              ibv_dereg_mr(copy->target) == 0 && ibv_dealloc_pd(pd) == 0 &&
              ibv_close_device(context) == 0,
          "destroying");
  delete copy;
}

void loopback_copy(void* from, void* to, size_t size) {
  Copy* copy = loopback_start(from, to, size);
  ibv_cq* cq = nullptr;
  void* unused = nullptr;
  Require(ibv_get_cq_event(copy->qp->send_cq->channel, &cq, &unused) == 0, "ibv_get_cq_event");
  loopback_finish(copy, reinterpret_cast<uintptr_t>(cq));
}

void Java_Copy_copy(void* /*environment*/, void* /*type*/, void* from, void* to, size_t size) {
  loopback_copy(from, to, size);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
