#include "tools/commands/demo/endpoint.h"

#include <cerrno>
#include <system_error>

namespace urxe::demo {
namespace {

constexpr uint8_t kPort = 1;
constexpr int kGidIndex = 0;

template <typename T>
T* Made(T* object, const char* verb) {
  Require(object != nullptr, verb);
  return object;
}

ibv_context* OpenFirstDevice() {
  ibv_device** devices = Made(ibv_get_device_list(nullptr), "ibv_get_device_list");
  ibv_context* context = ibv_open_device(Made(devices[0], "finding a device"));
  ibv_free_device_list(devices);
  return Made(context, "ibv_open_device");
}

void Modify(ibv_qp* qp, ibv_qp_attr attributes, int mask) {
  Require(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | mask) == 0, "ibv_modify_qp");
}

}  // namespace

void Require(bool succeeded, const char* what) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), what);
}

Endpoint::Endpoint()
    : context_(OpenFirstDevice()),
      pd_(Made(ibv_alloc_pd(context_), "ibv_alloc_pd")),
      cq_(Made(ibv_create_cq(context_, 4, nullptr, nullptr, 0), "ibv_create_cq")) {
  ibv_qp_init_attr_ex attributes{
      .send_cq = cq_,
      .recv_cq = cq_,
      .cap = {.max_send_wr = 4, .max_send_sge = 1},
      .qp_type = IBV_QPT_RC,
      .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
      .pd = pd_,
      .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | URXEDV_QP_EX_WITH_FLUSH};
  if (HasAtomicWrite()) attributes.send_ops_flags |= IBV_QP_EX_WITH_ATOMIC_WRITE;
  qp_ = Made(ibv_create_qp_ex(context_, &attributes), "ibv_create_qp_ex");
}

bool Endpoint::HasAtomicWrite() const {
  ibv_device_attr_ex device{};
  return ibv_query_device_ex(context_, nullptr, &device) == 0 &&
         (device.device_cap_flags_ex & URXEDV_DEVICE_ATOMIC_WRITE) != 0;
}

Address Endpoint::Own() const {
  Address address{.qpn = qp_->qp_num};
  Require(ibv_query_gid(context_, kPort, kGidIndex, &address.gid) == 0, "ibv_query_gid");
  return address;
}

void Endpoint::Connect(const Address& peer) {
  Modify(qp_,
         {.qp_state = IBV_QPS_INIT,
          .qp_access_flags =
              IBV_ACCESS_REMOTE_WRITE | URXEDV_ACCESS_FLUSH_GLOBAL | URXEDV_ACCESS_FLUSH_PERSISTENT,
          .port_num = kPort},
         IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  Modify(qp_,
         {.qp_state = IBV_QPS_RTR,
          .path_mtu = IBV_MTU_1024,
          .dest_qp_num = peer.qpn,
          .ah_attr = {.grh = {.dgid = peer.gid, .sgid_index = kGidIndex, .hop_limit = 1},
                      .is_global = 1,
                      .port_num = kPort},
          .max_dest_rd_atomic = 1},
         IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
             IBV_QP_MIN_RNR_TIMER);
  Modify(qp_, {.qp_state = IBV_QPS_RTS, .max_rd_atomic = 1, .timeout = 14, .retry_cnt = 7},
         IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
             IBV_QP_MAX_QP_RD_ATOMIC);
}

ibv_mr* Endpoint::Register(void* start, size_t size, int access) {
  return Made(ibv_reg_mr(pd_, start, size, access), "ibv_reg_mr");
}

ibv_wc_status Endpoint::Wait() {
  ibv_wc completion{};
  int count = 0;
  while ((count = ibv_poll_cq(cq_, 1, &completion)) == 0) {
  }
  Require(count > 0, "ibv_poll_cq");
  return completion.status;
}

}  // namespace urxe::demo
