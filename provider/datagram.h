// Address handles and multicast.
#pragma once

#include <infiniband/verbs.h>

namespace urxe::provider {

// The number by which work requests name the AH; 0 for null.
uint32_t NumberOf(const ibv_ah* ah);

ibv_ah* CreateAh(ibv_pd* pd, ibv_ah_attr* attributes);
int DestroyAh(ibv_ah* ah);
int AttachMcast(ibv_qp* qp, const ibv_gid* gid, uint16_t lid);
int DetachMcast(ibv_qp* qp, const ibv_gid* gid, uint16_t lid);

}  // namespace urxe::provider
