// Memory regions, windows and device memory.
#pragma once

#include <infiniband/verbs.h>

#include "provider/rdma_core.h"

namespace urxe::provider {

ibv_mr* RegMr(ibv_pd* pd, void* address, size_t length, uint64_t iova, int access);
int ReregMr(VerbsMr* mr, int flags, ibv_pd* pd, void* address, size_t length, int access);
int DeregMr(VerbsMr* mr);
int AdviseMr(ibv_pd* pd, ibv_advise_mr_advice advice, uint32_t flags, ibv_sge* sges,
             uint32_t count);
ibv_mr* ImportMr(ibv_pd* pd, uint32_t handle);
void UnimportMr(ibv_mr* mr);

ibv_mw* AllocMw(ibv_pd* pd, ibv_mw_type type);
int DeallocMw(ibv_mw* mw);

ibv_dm* AllocDm(ibv_context* context, ibv_alloc_dm_attr* attributes);
int FreeDm(ibv_dm* dm);
ibv_dm* ImportDm(ibv_context* context, uint32_t handle);
void UnimportDm(ibv_dm* dm);
ibv_mr* RegDmMr(ibv_pd* pd, ibv_dm* dm, uint64_t offset, size_t length, unsigned access);
ibv_mr* RegDmaBufMr(ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int fd, int access);

}  // namespace urxe::provider
