#pragma once

#include "kabi/urxe.h"
#include "provider/builder.h"
#include "provider/queue.h"
#include "provider/rdma_core.h"

namespace urxe::provider {

struct Qp {
  static Qp& Of(void* qp) { return *static_cast<Qp*>(qp); }

  VerbsQp verbs;  // Starts with an ibv_qp.
  kabi::QpCookie* cookie;
  Builder builder;
  RingLoan rings;
};

ibv_qp* CreateQp(ibv_pd* pd, ibv_qp_init_attr* attributes);
ibv_qp* CreateQpEx(ibv_context* context, ibv_qp_init_attr_ex* attributes);
ibv_qp* OpenQp(ibv_context* context, ibv_qp_open_attr* attributes);
int ModifyQp(ibv_qp* qp, ibv_qp_attr* attributes, int mask);
int QueryQp(ibv_qp* qp, ibv_qp_attr* attributes, int mask, ibv_qp_init_attr* initial);
int DestroyQp(ibv_qp* qp);

}  // namespace urxe::provider
