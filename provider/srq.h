#pragma once

#include <infiniband/verbs.h>

#include "provider/queue.h"

namespace urxe::provider {

struct Srq {
  static Srq& Of(ibv_srq* srq) { return *reinterpret_cast<Srq*>(srq); }

  ibv_srq srq;
  kabi::SrqCookie* cookie;
  uint32_t number;
  RingLoan ring;
};

ibv_srq* CreateSrq(ibv_pd* pd, ibv_srq_init_attr* attributes);
ibv_srq* CreateSrqEx(ibv_context* context, ibv_srq_init_attr_ex* attributes);
int ModifySrq(ibv_srq* srq, ibv_srq_attr* attributes, int mask);
int QuerySrq(ibv_srq* srq, ibv_srq_attr* attributes);
int GetSrqNum(ibv_srq* srq, uint32_t* number);
int DestroySrq(ibv_srq* srq);

}  // namespace urxe::provider
