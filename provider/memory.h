#ifndef URXE_PROVIDER_MEMORY_H_
#define URXE_PROVIDER_MEMORY_H_

#include "provider/rdma_core.h"

namespace urxe::provider {

ibv_pd* AllocPd(ibv_context* context);
int DeallocPd(ibv_pd* pd);
ibv_mr* RegMr(ibv_pd* pd, void* address, size_t length, uint64_t iova, int access);
int DeregMr(VerbsMr* mr);

}  // namespace urxe::provider

#endif  // URXE_PROVIDER_MEMORY_H_
