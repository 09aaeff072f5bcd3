#include "provider/srq.h"

#include "kabi/rxe.h"
#include "provider/command.h"

namespace urxe::provider {
namespace {

static_assert(offsetof(ibv_srq, events_completed) == offsetof(kabi::SrqHead, events_completed));

int DestroyHandle(const ibv_context* context, uint32_t handle, ib_uverbs_destroy_srq_resp& reported,
                  uint32_t flags = 0) {
  return Execute(context, IB_USER_VERBS_CMD_DESTROY_SRQ | flags,
                 ib_uverbs_destroy_srq{.srq_handle = handle}, reported);
}

int Query(ibv_srq* srq, ibv_srq_attr* attributes, uint32_t flags) {
  ib_uverbs_query_srq_resp got{};
  if (const int error = Execute(srq->context, IB_USER_VERBS_CMD_QUERY_SRQ | flags,
                                ib_uverbs_query_srq{.srq_handle = srq->handle}, got))
    return error;
  *attributes = {got.max_wr, got.max_sge, got.srq_limit};
  return 0;
}

}  // namespace

ibv_srq* CreateSrq(ibv_pd* pd, ibv_srq_init_attr* attributes) {
  ibv_srq_init_attr_ex extended{.srq_context = attributes->srq_context,
                                .attr = attributes->attr,
                                .comp_mask = IBV_SRQ_INIT_ATTR_PD,
                                .pd = pd};
  ibv_srq* srq = CreateSrqEx(pd->context, &extended);
  attributes->attr = extended.attr;
  return srq;
}

ibv_srq* CreateSrqEx(ibv_context* context, ibv_srq_init_attr_ex* attributes) {
  auto srq = Allocate<Srq>();
  if (!srq) return nullptr;
  const auto has = [&](uint32_t field) { return (attributes->comp_mask & field) != 0; };
  ibv_pd* pd = has(IBV_SRQ_INIT_ATTR_PD) ? attributes->pd : nullptr;
  const ib_uverbs_create_xsrq request{
      .user_handle = reinterpret_cast<uintptr_t>(srq.get()),
      .srq_type = has(IBV_SRQ_INIT_ATTR_TYPE) ? attributes->srq_type : IBV_SRQT_BASIC,
      .pd_handle = HandleOf(pd),
      .max_wr = attributes->attr.max_wr,
      .max_sge = attributes->attr.max_sge,
      .xrcd_handle =
          has(IBV_SRQ_INIT_ATTR_XRCD) ? HandleOf(Xrcd::Of(attributes->xrcd)) : kabi::kNoHandle,
      .cq_handle = has(IBV_SRQ_INIT_ATTR_CQ) ? HandleOf(attributes->cq) : kabi::kNoHandle,
  };
  struct {
    uint32_t handle;
    uint32_t max_wr;
    uint32_t max_sge;
    uint32_t number;
    kabi::QueueResponse<kabi::SrqCookie> driver;
  } response{};
  static_assert(offsetof(decltype(response), driver) == sizeof(ib_uverbs_create_srq_resp));
  ib_uverbs_destroy_srq_resp reported{};
  const auto create = [&, command = &request](uintptr_t ring, uint32_t inner) {
    return Execute(context, IB_USER_VERBS_CMD_CREATE_XSRQ | inner, *command, response,
                   kabi::QueueCommand{ring, context->async_fd, attributes->comp_mask});
  };
  if (srq->ring.Make(pd, kabi::kSrqResource, response.driver, create, [&](uint32_t inner) {
        DestroyHandle(context, response.handle, reported, inner);
      }) != 0)
    return nullptr;

  attributes->attr.max_wr = response.max_wr;
  attributes->attr.max_sge = response.max_sge;
  srq->srq = {.context = context,
              .srq_context = attributes->srq_context,
              .pd = pd,
              .handle = response.handle,
              .mutex = PTHREAD_MUTEX_INITIALIZER,
              .cond = PTHREAD_COND_INITIALIZER};
  srq->cookie = response.driver.cookie;
  srq->number = response.number;
  return &srq.release()->srq;
}

int ModifySrq(ibv_srq* srq, ibv_srq_attr* attributes, int mask) {
  const ib_uverbs_modify_srq request{srq->handle, static_cast<uint32_t>(mask),
                                     (mask & IBV_SRQ_MAX_WR) != 0 ? attributes->max_wr : 0,
                                     (mask & IBV_SRQ_LIMIT) != 0 ? attributes->srq_limit : 0};
  if (const int error = Execute(srq->context, IB_USER_VERBS_CMD_MODIFY_SRQ, request)) return error;
  ibv_srq_attr granted{};
  if ((mask & IBV_SRQ_MAX_WR) != 0 && Query(srq, &granted, kabi::kInnerCommand) == 0)
    attributes->max_wr = granted.max_wr;
  return 0;
}

int QuerySrq(ibv_srq* srq, ibv_srq_attr* attributes) { return Query(srq, attributes, 0); }

int GetSrqNum(ibv_srq* srq, uint32_t* number) {
  *number = Srq::Of(srq).number;
  return 0;
}

int DestroySrq(ibv_srq* srq) {
  ib_uverbs_destroy_srq_resp reported{};
  if (const int error = DestroyHandle(srq->context, srq->handle, reported)) return error;
  AwaitAcknowledgements(*srq, [&] { return srq->events_completed == reported.events_reported; });
  Srq::Of(srq).cookie = nullptr;
  Srq::Of(srq).ring.Return();
  Retire(&Srq::Of(srq));
  return 0;
}

}  // namespace urxe::provider
