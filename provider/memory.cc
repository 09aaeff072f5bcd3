#include "provider/memory.h"

#include "provider/command.h"

namespace urxe::provider {

ibv_pd* AllocPd(ibv_context* context) {
  auto pd = Allocate<ibv_pd>();
  ib_uverbs_alloc_pd_resp response{};
  if (!pd || Execute(context, IB_USER_VERBS_CMD_ALLOC_PD, ib_uverbs_alloc_pd{}, response) != 0)
    return nullptr;
  pd->handle = response.pd_handle;
  return pd.release();
}

int DeallocPd(ibv_pd* pd) {
  if (const int error =
          Execute(pd->context, IB_USER_VERBS_CMD_DEALLOC_PD, ib_uverbs_dealloc_pd{pd->handle}))
    return error;
  delete pd;
  return 0;
}

ibv_mr* RegMr(ibv_pd* pd, void* address, size_t length, uint64_t iova, int access) {
  auto region = Allocate<VerbsMr>();
  const ib_uverbs_reg_mr request{.start = reinterpret_cast<uintptr_t>(address),
                                 .length = length,
                                 .hca_va = iova,
                                 .pd_handle = pd->handle,
                                 .access_flags = static_cast<uint32_t>(access)};
  ib_uverbs_reg_mr_resp response{};
  if (!region || Execute(pd->context, IB_USER_VERBS_CMD_REG_MR, request, response) != 0)
    return nullptr;
  region->mr = {.context = pd->context,
                .handle = response.mr_handle,
                .lkey = response.lkey,
                .rkey = response.rkey};
  region->access = access;
  return &region.release()->mr;
}

int DeregMr(VerbsMr* mr) {
  if (const int error =
          Execute(mr->mr.context, IB_USER_VERBS_CMD_DEREG_MR, ib_uverbs_dereg_mr{mr->mr.handle}))
    return error;
  delete mr;
  return 0;
}

}  // namespace urxe::provider
