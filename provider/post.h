// Both ways to post work. Each only translates into kabi's requests: the emulator checks them.
#pragma once

#include "provider/qp.h"

namespace urxe::provider {

int PostSend(ibv_qp* qp, ibv_send_wr* list, ibv_send_wr** refused);
int PostRecv(ibv_qp* qp, ibv_recv_wr* list, ibv_recv_wr** refused);
int PostSrqRecv(ibv_srq* srq, ibv_recv_wr* list, ibv_recv_wr** refused);
int BindMw(ibv_qp* qp, ibv_mw* mw, ibv_mw_bind* bind);

// Gives the QP the ibv_wr_* operations that it asked for. The others stay null, which is how
// librpma, for one, tells what a QP can do.
void InstallBuilder(Qp& qp, uint64_t send_ops, const ibv_qp_cap& capacities);

}  // namespace urxe::provider
