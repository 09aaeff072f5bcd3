#include "provider/qp.h"

#include <pthread.h>

#include <algorithm>

#include "kabi/rxe.h"
#include "provider/command.h"
#include "provider/post.h"

namespace urxe::provider {
namespace {

ib_uverbs_qp_dest ToKernel(const ibv_ah_attr& path) {
  ib_uverbs_qp_dest dest{.flow_label = path.grh.flow_label,
                         .dlid = path.dlid,
                         .sgid_index = path.grh.sgid_index,
                         .hop_limit = path.grh.hop_limit,
                         .traffic_class = path.grh.traffic_class,
                         .sl = path.sl,
                         .src_path_bits = path.src_path_bits,
                         .static_rate = path.static_rate,
                         .is_global = path.is_global,
                         .port_num = path.port_num};
  std::ranges::copy(path.grh.dgid.raw, dest.dgid);
  return dest;
}

ibv_ah_attr FromKernel(const ib_uverbs_qp_dest& dest) {
  ibv_ah_attr path{.grh = {.flow_label = dest.flow_label,
                           .sgid_index = dest.sgid_index,
                           .hop_limit = dest.hop_limit,
                           .traffic_class = dest.traffic_class},
                   .dlid = dest.dlid,
                   .sl = dest.sl,
                   .src_path_bits = dest.src_path_bits,
                   .static_rate = dest.static_rate,
                   .is_global = dest.is_global,
                   .port_num = dest.port_num};
  std::ranges::copy(dest.dgid, path.grh.dgid.raw);
  return path;
}

static_assert(offsetof(ibv_qp, events_completed) == offsetof(kabi::QpHead, events_completed));

template <typename Response>
ibv_qp_cap CapacitiesIn(const Response& response) {
  return {response.max_send_wr, response.max_recv_wr, response.max_send_sge, response.max_recv_sge,
          response.max_inline_data};
}

int DestroyHandle(const ibv_context* context, uint32_t handle, ib_uverbs_destroy_qp_resp& reported,
                  uint32_t flags = 0) {
  return Execute(context, IB_USER_VERBS_CMD_DESTROY_QP | flags,
                 ib_uverbs_destroy_qp{.qp_handle = handle}, reported);
}

}  // namespace

ibv_qp* CreateQp(ibv_pd* pd, ibv_qp_init_attr* attributes) {
  ibv_qp_init_attr_ex extended{attributes->qp_context, attributes->send_cq, attributes->recv_cq,
                               attributes->srq,        attributes->cap,     attributes->qp_type,
                               attributes->sq_sig_all, IBV_QP_INIT_ATTR_PD, pd};
  ibv_qp* qp = CreateQpEx(pd->context, &extended);
  attributes->cap = extended.cap;
  return qp;
}

ibv_qp* CreateQpEx(ibv_context* context, ibv_qp_init_attr_ex* attributes) {
  auto qp = Allocate<Qp>();
  if (!qp) return nullptr;
  const auto has = [&](uint32_t field) { return (attributes->comp_mask & field) != 0; };
  // What a QP of its type does not have need not be initialised.
  const bool sends = attributes->qp_type != IBV_QPT_XRC_RECV;
  const bool receives = sends && attributes->qp_type != IBV_QPT_XRC_SEND;
  ibv_pd* pd = has(IBV_QP_INIT_ATTR_PD) ? attributes->pd : nullptr;
  const Xrcd* xrcd = !sends && has(IBV_QP_INIT_ATTR_XRCD) ? Xrcd::Of(attributes->xrcd) : nullptr;
  ibv_cq* send_cq = sends ? attributes->send_cq : nullptr;
  ibv_cq* recv_cq = receives ? attributes->recv_cq : nullptr;
  ibv_srq* srq = receives ? attributes->srq : nullptr;
  const uint64_t send_ops = has(IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) ? attributes->send_ops_flags : 0;
  if ((send_ops & kabi::kOpAtomicWrite) != 0 && !HasWrAtomicWrite()) return Refuse(EOPNOTSUPP);
  const ib_uverbs_ex_create_qp request{
      .user_handle = reinterpret_cast<uintptr_t>(qp.get()),
      .pd_handle = sends ? HandleOf(pd) : HandleOf(xrcd),
      .send_cq_handle = HandleOf(send_cq),
      .recv_cq_handle = HandleOf(recv_cq),
      .srq_handle = HandleOf(srq),
      .max_send_wr = attributes->cap.max_send_wr,
      .max_recv_wr = attributes->cap.max_recv_wr,
      .max_send_sge = attributes->cap.max_send_sge,
      .max_recv_sge = attributes->cap.max_recv_sge,
      .max_inline_data = attributes->cap.max_inline_data,
      .sq_sig_all = attributes->sq_sig_all != 0,
      .qp_type = Narrow(attributes->qp_type),
      .is_srq = srq != nullptr,
      .create_flags = has(IBV_QP_INIT_ATTR_CREATE_FLAGS) ? attributes->create_flags : 0,
  };
  struct {
    ib_uverbs_ex_create_qp_resp core;
    kabi::QueueResponse<kabi::QpCookie> driver;
  } response{};
  ib_uverbs_destroy_qp_resp reported{};
  const auto create = [&](uintptr_t rings, uint32_t inner) {
    return ExecuteExtended(
        context, IB_USER_VERBS_EX_CMD_CREATE_QP | inner, request, response, sizeof(response.core),
        kabi::CreateQpCommand{{rings, context->async_fd, attributes->comp_mask}, send_ops});
  };
  if (qp->rings.Make(sends ? pd : nullptr, kabi::kQpResource, response.driver, create,
                     [&](uint32_t inner) {
                       DestroyHandle(context, response.core.base.qp_handle, reported, inner);
                     }) != 0)
    return nullptr;

  attributes->cap = CapacitiesIn(response.core.base);
  qp->cookie = response.driver.cookie;
  qp->verbs.ex.qp_base = {.context = context,
                          .qp_context = attributes->qp_context,
                          .pd = pd,
                          .send_cq = send_cq,
                          .recv_cq = recv_cq,
                          .srq = srq,
                          .handle = response.core.base.qp_handle,
                          .qp_num = response.core.base.qpn,
                          .state = IBV_QPS_RESET,
                          .qp_type = attributes->qp_type,
                          .mutex = PTHREAD_MUTEX_INITIALIZER,
                          .cond = PTHREAD_COND_INITIALIZER};
  if (has(IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
    InstallBuilder(*qp, send_ops,
                   {.max_send_sge = response.driver.max_send_sge,
                    .max_inline_data = response.driver.max_inline_data});
  return &qp.release()->verbs.ex.qp_base;
}

ibv_qp* OpenQp(ibv_context* context, ibv_qp_open_attr* attributes) {
  // As libibverbs does for every provider.
  constexpr uint32_t kNeeded = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE;
  if (attributes->comp_mask >= IBV_QP_OPEN_ATTR_RESERVED) return Refuse(EOPNOTSUPP);
  if ((attributes->comp_mask & kNeeded) != kNeeded) return Refuse(EINVAL);
  auto qp = Allocate<Qp>();
  const ib_uverbs_open_qp request{.user_handle = reinterpret_cast<uintptr_t>(qp.get()),
                                  .pd_handle = HandleOf(Xrcd::Of(attributes->xrcd)),
                                  .qpn = attributes->qp_num,
                                  .qp_type = Narrow(attributes->qp_type)};
  struct {
    uint32_t handle;
    std::array<uint32_t, 7> unused;
    kabi::QueueResponse<kabi::QpCookie> driver;
  } response{};
  static_assert(offsetof(decltype(response), driver) == sizeof(ib_uverbs_create_qp_resp));
  if (!qp || Execute(context, IB_USER_VERBS_CMD_OPEN_QP, request, response,
                     kabi::QueueCommand{.async_fd = context->async_fd}) != 0)
    return nullptr;
  qp->cookie = response.driver.cookie;
  qp->verbs.ex.qp_base = {.context = context,
                          .qp_context = (attributes->comp_mask & IBV_QP_OPEN_ATTR_CONTEXT) != 0
                                            ? attributes->qp_context
                                            : nullptr,
                          .handle = response.handle,
                          .qp_num = attributes->qp_num,
                          .state = IBV_QPS_UNKNOWN,
                          .qp_type = attributes->qp_type,
                          .mutex = PTHREAD_MUTEX_INITIALIZER,
                          .cond = PTHREAD_COND_INITIALIZER};
  return &qp.release()->verbs.ex.qp_base;
}

int ModifyQp(ibv_qp* qp, ibv_qp_attr* attributes, int mask) {
  // Only what the mask names is read: the rest need not be initialised.
  const auto has = [&](int attribute) { return (mask & attribute) != 0; };
  ib_uverbs_modify_qp request{.qp_handle = qp->handle, .attr_mask = static_cast<uint32_t>(mask)};
  if (has(IBV_QP_STATE)) request.qp_state = Narrow(attributes->qp_state);
  if (has(IBV_QP_CUR_STATE)) request.cur_qp_state = Narrow(attributes->cur_qp_state);
  if (has(IBV_QP_EN_SQD_ASYNC_NOTIFY))
    request.en_sqd_async_notify = attributes->en_sqd_async_notify;
  if (has(IBV_QP_ACCESS_FLAGS)) request.qp_access_flags = attributes->qp_access_flags;
  if (has(IBV_QP_PKEY_INDEX)) request.pkey_index = attributes->pkey_index;
  if (has(IBV_QP_PORT)) request.port_num = attributes->port_num;
  if (has(IBV_QP_QKEY)) request.qkey = attributes->qkey;
  if (has(IBV_QP_AV)) request.dest = ToKernel(attributes->ah_attr);
  if (has(IBV_QP_PATH_MTU)) request.path_mtu = Narrow(attributes->path_mtu);
  if (has(IBV_QP_TIMEOUT)) request.timeout = attributes->timeout;
  if (has(IBV_QP_RETRY_CNT)) request.retry_cnt = attributes->retry_cnt;
  if (has(IBV_QP_RNR_RETRY)) request.rnr_retry = attributes->rnr_retry;
  if (has(IBV_QP_RQ_PSN)) request.rq_psn = attributes->rq_psn;
  if (has(IBV_QP_MAX_QP_RD_ATOMIC)) request.max_rd_atomic = attributes->max_rd_atomic;
  if (has(IBV_QP_MIN_RNR_TIMER)) request.min_rnr_timer = attributes->min_rnr_timer;
  if (has(IBV_QP_SQ_PSN)) request.sq_psn = attributes->sq_psn;
  if (has(IBV_QP_MAX_DEST_RD_ATOMIC)) request.max_dest_rd_atomic = attributes->max_dest_rd_atomic;
  if (has(IBV_QP_PATH_MIG_STATE)) request.path_mig_state = Narrow(attributes->path_mig_state);
  if (has(IBV_QP_DEST_QPN)) request.dest_qp_num = attributes->dest_qp_num;
  return Execute(qp->context, IB_USER_VERBS_CMD_MODIFY_QP, request);
}

int QueryQp(ibv_qp* qp, ibv_qp_attr* attributes, int mask, ibv_qp_init_attr* initial) {
  ib_uverbs_query_qp_resp got{};
  if (const int error = Execute(
          qp->context, IB_USER_VERBS_CMD_QUERY_QP,
          ib_uverbs_query_qp{.qp_handle = qp->handle, .attr_mask = static_cast<uint32_t>(mask)},
          got)) {
    return error;
  }
  const ibv_qp_attr queried{
      .qp_state = static_cast<ibv_qp_state>(got.qp_state),
      .cur_qp_state = static_cast<ibv_qp_state>(got.cur_qp_state),
      .path_mtu = static_cast<ibv_mtu>(got.path_mtu),
      .path_mig_state = static_cast<ibv_mig_state>(got.path_mig_state),
      .qkey = got.qkey,
      .rq_psn = got.rq_psn,
      .sq_psn = got.sq_psn,
      .dest_qp_num = got.dest_qp_num,
      .qp_access_flags = got.qp_access_flags,
      .cap = CapacitiesIn(got),
      .ah_attr = FromKernel(got.dest),
      .pkey_index = got.pkey_index,
      .sq_draining = got.sq_draining,
      .max_rd_atomic = got.max_rd_atomic,
      .max_dest_rd_atomic = got.max_dest_rd_atomic,
      .min_rnr_timer = got.min_rnr_timer,
      .port_num = got.port_num,
      .timeout = got.timeout,
      .retry_cnt = got.retry_cnt,
      .rnr_retry = got.rnr_retry,
  };
  // The struct of an old program ends before rate_limit.
  std::memcpy(attributes, &queried, offsetof(ibv_qp_attr, rate_limit));
  *initial = {qp->qp_context, qp->send_cq, qp->recv_cq,   qp->srq,
              queried.cap,    qp->qp_type, got.sq_sig_all};
  return 0;
}

int DestroyQp(ibv_qp* qp) {
  ib_uverbs_destroy_qp_resp reported{};
  if (const int error = DestroyHandle(qp->context, qp->handle, reported)) return error;
  AwaitAcknowledgements(*qp, [&] { return qp->events_completed == reported.events_reported; });
  Qp::Of(qp).cookie = nullptr;
  Qp::Of(qp).rings.Return();
  Retire(&Qp::Of(qp));
  return 0;
}

}  // namespace urxe::provider
