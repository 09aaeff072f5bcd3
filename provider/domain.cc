#include "provider/domain.h"

#include "provider/command.h"

namespace urxe::provider {

ibv_pd* AllocPd(ibv_context* context) {
  auto pd = Allocate<Pd>();
  ib_uverbs_alloc_pd_resp response{};
  if (!pd || Execute(context, IB_USER_VERBS_CMD_ALLOC_PD, ib_uverbs_alloc_pd{}, response) != 0)
    return nullptr;
  pd->pd = {context, response.pd_handle};
  return &pd.release()->pd;
}

ibv_pd* AllocParentDomain(ibv_context* context, ibv_parent_domain_init_attr* attributes) {
  auto pd = Allocate<Pd>();
  const kabi::AllocParentDomain request{
      .pd_handle = HandleOf(attributes->pd),
      .td_handle = HandleOf(reinterpret_cast<Td*>(attributes->td)),
      .comp_mask = attributes->comp_mask};
  kabi::Handle response{};
  if (!pd || Execute(context, kabi::kAllocParentDomain, request, response) != 0) return nullptr;
  pd->pd = {context, response.handle};
  if ((attributes->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS) != 0) {
    pd->allocate = attributes->alloc;
    pd->release = attributes->free;
  }
  if ((attributes->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT) != 0)
    pd->allocator_context = attributes->pd_context;
  return &pd.release()->pd;
}

int DeallocPd(ibv_pd* pd) {
  return Destroy(pd->context, IB_USER_VERBS_CMD_DEALLOC_PD, pd->handle, &Pd::Of(pd));
}

ibv_pd* ImportPd(ibv_context* context, uint32_t handle) {
  auto pd = Allocate<Pd>();
  if (!pd || Execute(context, kabi::kFindDomain, kabi::Handle{handle}) != 0) return nullptr;
  pd->pd = {context, handle};
  return &pd.release()->pd;
}

void UnimportPd(ibv_pd* pd) { delete &Pd::Of(pd); }

ibv_td* AllocTd(ibv_context* context, ibv_td_init_attr* attributes) {
  auto td = Allocate<Td>();
  kabi::Handle response{};
  if (!td || Execute(context, kabi::kAllocThreadDomain,
                     kabi::AllocThreadDomain{.comp_mask = attributes->comp_mask}, response) != 0)
    return nullptr;
  *td = {{context}, response.handle};
  return &td.release()->td;
}

int DeallocTd(ibv_td* td) {
  auto* ours = reinterpret_cast<Td*>(td);
  return Destroy(td->context, kabi::kDeallocThreadDomain, ours->handle, ours);
}

ibv_xrcd* OpenXrcd(ibv_context* context, ibv_xrcd_init_attr* attributes) {
  // As libibverbs does for every provider.
  constexpr uint32_t kNeeded = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS;
  if (attributes->comp_mask != kNeeded)
    return Refuse(attributes->comp_mask > kNeeded ? EOPNOTSUPP : EINVAL);
  auto xrcd = Allocate<Xrcd>();
  const ib_uverbs_open_xrcd request{.fd = static_cast<uint32_t>(attributes->fd),
                                    .oflags = static_cast<uint32_t>(attributes->oflags)};
  ib_uverbs_open_xrcd_resp response{};
  if (!xrcd || Execute(context, IB_USER_VERBS_CMD_OPEN_XRCD, request, response) != 0)
    return nullptr;
  *xrcd = {{context}, response.xrcd_handle};
  return &xrcd.release()->xrcd;
}

int CloseXrcd(ibv_xrcd* xrcd) {
  return Destroy(xrcd->context, IB_USER_VERBS_CMD_CLOSE_XRCD, Xrcd::Of(xrcd)->handle,
                 Xrcd::Of(xrcd));
}

}  // namespace urxe::provider
