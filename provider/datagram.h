// Address handles and multicast.
#ifndef URXE_PROVIDER_DATAGRAM_H_
#define URXE_PROVIDER_DATAGRAM_H_

#include <infiniband/verbs.h>

namespace urxe::provider {

// The number by which work requests name the AH; 0 for null.
uint32_t NumberOf(const ibv_ah* ah);

ibv_ah* CreateAh(ibv_pd* pd, ibv_ah_attr* attributes);
int DestroyAh(ibv_ah* ah);
int AttachMcast(ibv_qp* qp, const ibv_gid* gid, uint16_t lid);
int DetachMcast(ibv_qp* qp, const ibv_gid* gid, uint16_t lid);

}  // namespace urxe::provider

#endif  // URXE_PROVIDER_DATAGRAM_H_
