#pragma once

#include <infiniband/verbs.h>

namespace urxe::provider {

ibv_cq* CreateCq(ibv_context* context, int entries, ibv_comp_channel* channel, int vector);
ibv_cq_ex* CreateCqEx(ibv_context* context, ibv_cq_init_attr_ex* attributes);
int ResizeCq(ibv_cq* cq, int entries);
int ModifyCq(ibv_cq* cq, ibv_modify_cq_attr* attributes);
int DestroyCq(ibv_cq* cq);
int PollCq(ibv_cq* cq, int capacity, ibv_wc* completions);
int ReqNotifyCq(ibv_cq* cq, int solicited_only);

}  // namespace urxe::provider
