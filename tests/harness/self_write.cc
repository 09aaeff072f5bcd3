// Writes from one QP to another on the first device, and prints which libraries did it.

#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <numeric>

#include <infiniband/verbs.h>

namespace {

constexpr uint8_t kPort = 1;

struct Buffers {
  std::array<uint8_t, 10000> source;
  std::array<uint8_t, 10000> target;
};

void Require(bool succeeded, const char* what) {
  if (succeeded) return;
  std::fprintf(stderr, "self_write: %s failed\n", what);
  std::exit(EXIT_FAILURE);
}

template <typename T>
T* Made(T* object, const char* call) {
  Require(object != nullptr, call);
  return object;
}

template <typename Function>
void PrintLibraryOf(const char* role, Function* function) {
  Dl_info info{};
  Require(dladdr(reinterpret_cast<void*>(function), &info) != 0, "dladdr");
  std::printf("%s: %s\n", role, std::filesystem::canonical(info.dli_fname).c_str());
}

ibv_qp* CreateQp(ibv_pd* pd, ibv_cq* cq) {
  ibv_qp_init_attr attributes{
      .send_cq = cq,
      .recv_cq = cq,
      .cap = {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
      .qp_type = IBV_QPT_RC,
      .sq_sig_all = 1};
  return Made(ibv_create_qp(pd, &attributes), "ibv_create_qp");
}

void Connect(ibv_qp* qp, const ibv_qp* peer) {
  ibv_qp_attr attributes{.path_mtu = IBV_MTU_1024,
                         .dest_qp_num = peer->qp_num,
                         .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
                         .ah_attr = {.grh = {.hop_limit = 1}, .is_global = 1, .port_num = kPort},
                         .port_num = kPort,
                         .timeout = 14,
                         .retry_cnt = 7};
  Require(ibv_query_gid(qp->context, kPort, 0, &attributes.ah_attr.grh.dgid) == 0, "ibv_query_gid");
  struct ibv_port_attr port;
  Require(ibv_query_port(qp->context, kPort, &port) == 0, "ibv_query_port");
  attributes.ah_attr.dlid = port.lid;
  const auto move_to = [&](ibv_qp_state state, int mask) {
    attributes.qp_state = state;
    Require(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | mask) == 0, "ibv_modify_qp");
  };
  move_to(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  move_to(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  move_to(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                           IBV_QP_MAX_QP_RD_ATOMIC);
}

void Write(ibv_qp* qp, const ibv_mr* mr, Buffers& buffers) {
  ibv_sge source{reinterpret_cast<uintptr_t>(buffers.source.data()), sizeof buffers.source,
                 mr->lkey};
  ibv_send_wr request{.sg_list = &source, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE};
  request.wr.rdma = {reinterpret_cast<uintptr_t>(buffers.target.data()), mr->rkey};
  ibv_send_wr* refused = nullptr;
  Require(ibv_post_send(qp, &request, &refused) == 0, "ibv_post_send");

  ibv_wc completion{};
  int polled = 0;
  while (polled == 0) polled = ibv_poll_cq(qp->send_cq, 1, &completion);
  Require(polled == 1 && completion.status == IBV_WC_SUCCESS, "the WRITE");
}

}  // namespace

int main() {
  ibv_device** devices = Made(ibv_get_device_list(nullptr), "ibv_get_device_list");
  ibv_context* context = Made(ibv_open_device(Made(devices[0], "discovery")), "ibv_open_device");
  ibv_free_device_list(devices);
  PrintLibraryOf("libibverbs", &ibv_open_device);
  PrintLibraryOf("provider", context->ops.post_send);

  Buffers buffers{};
  std::iota(buffers.source.begin(), buffers.source.end(), 1);
  ibv_pd* pd = Made(ibv_alloc_pd(context), "ibv_alloc_pd");
  ibv_mr* mr = Made(
      ibv_reg_mr(pd, &buffers, sizeof buffers, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
      "ibv_reg_mr");
  ibv_cq* cq = Made(ibv_create_cq(context, 2, nullptr, nullptr, 0), "ibv_create_cq");
  ibv_qp* requester = CreateQp(pd, cq);
  ibv_qp* responder = CreateQp(pd, cq);
  Connect(requester, responder);
  Connect(responder, requester);

  Write(requester, mr, buffers);
  Require(buffers.target == buffers.source, "comparing the data");

  Require(ibv_destroy_qp(requester) == 0 && ibv_destroy_qp(responder) == 0 &&
              ibv_destroy_cq(cq) == 0 && ibv_dereg_mr(mr) == 0 && ibv_dealloc_pd(pd) == 0 &&
              ibv_close_device(context) == 0,
          "releasing the objects");
}
