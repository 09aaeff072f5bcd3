#include "provider/datagram.h"

#include <algorithm>

#include "provider/command.h"

namespace urxe::provider {
namespace {

struct Ah {
  ibv_ah ah;
  uint32_t number;
};

template <typename Request>
int ChangeGroup(uint32_t command, const ibv_qp* qp, const ibv_gid* gid, uint16_t lid) {
  Request request{.qp_handle = qp->handle, .mlid = lid};
  std::ranges::copy(gid->raw, request.gid);
  return Execute(qp->context, command, request);
}

}  // namespace

uint32_t NumberOf(const ibv_ah* ah) {
  return ah != nullptr ? reinterpret_cast<const Ah*>(ah)->number : 0;
}

ibv_ah* CreateAh(ibv_pd* pd, ibv_ah_attr* attributes) {
  auto ah = Allocate<Ah>();
  const ibv_global_route& route = attributes->grh;
  ib_uverbs_create_ah request{.pd_handle = pd->handle,
                              .attr = {.grh = {.sgid_index = route.sgid_index,
                                               .hop_limit = route.hop_limit,
                                               .traffic_class = route.traffic_class},
                                       .dlid = attributes->dlid,
                                       .sl = attributes->sl,
                                       .is_global = attributes->is_global,
                                       .port_num = attributes->port_num}};
  std::ranges::copy(route.dgid.raw, request.attr.grh.dgid);
  struct {
    uint32_t handle;
    rxe_create_ah_resp driver;
  } response{};
  if (!ah || Execute(pd->context, IB_USER_VERBS_CMD_CREATE_AH, request, response) != 0)
    return nullptr;
  *ah = {{pd->context, pd, response.handle}, response.driver.ah_num};
  return &ah.release()->ah;
}

int DestroyAh(ibv_ah* ah) {
  return Destroy(ah->context, IB_USER_VERBS_CMD_DESTROY_AH, ah->handle, reinterpret_cast<Ah*>(ah));
}

int AttachMcast(ibv_qp* qp, const ibv_gid* gid, uint16_t lid) {
  return ChangeGroup<ib_uverbs_attach_mcast>(IB_USER_VERBS_CMD_ATTACH_MCAST, qp, gid, lid);
}

int DetachMcast(ibv_qp* qp, const ibv_gid* gid, uint16_t lid) {
  return ChangeGroup<ib_uverbs_detach_mcast>(IB_USER_VERBS_CMD_DETACH_MCAST, qp, gid, lid);
}

}  // namespace urxe::provider
