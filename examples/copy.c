// Copies a message with an RDMA WRITE, over a QP that is connected to itself.
// It assumes a capability on purpose: docs/testing-a-library.md finds and mends that.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <infiniband/verbs.h>

enum { kPort = 1, kGidIndex = 0 };

static struct {
  char source[64];
  char target[64];
} memory = {.source = "hello"};

static void require(int succeeded, const char* what) {
  if (succeeded) return;
  fprintf(stderr, "copy: %s failed\n", what);
  exit(1);
}

static struct ibv_mr* register_memory(struct ibv_pd* pd) {
  int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
  access |= IBV_ACCESS_ON_DEMAND;
  return ibv_reg_mr(pd, &memory, sizeof memory, access);
}

static void move(struct ibv_qp* qp, struct ibv_qp_attr* attr, enum ibv_qp_state state, int mask) {
  attr->qp_state = state;
  require(ibv_modify_qp(qp, attr, IBV_QP_STATE | mask) == 0, "ibv_modify_qp");
}

static struct ibv_qp* connect_to_self(struct ibv_pd* pd, struct ibv_cq* cq) {
  struct ibv_qp_init_attr init = {
      .send_cq = cq,
      .recv_cq = cq,
      .cap = {.max_send_wr = 16, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
      .qp_type = IBV_QPT_RC,
      .sq_sig_all = 1};
  struct ibv_qp* qp = ibv_create_qp(pd, &init);
  require(qp != NULL, "ibv_create_qp");

  struct ibv_qp_attr attr = {.path_mtu = IBV_MTU_1024,
                             .dest_qp_num = qp->qp_num,
                             .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
                             .ah_attr = {.grh = {.sgid_index = kGidIndex, .hop_limit = 1},
                                         .is_global = 1,
                                         .port_num = kPort},
                             .port_num = kPort,
                             .timeout = 14,
                             .retry_cnt = 7};
  require(ibv_query_gid(pd->context, kPort, kGidIndex, &attr.ah_attr.grh.dgid) == 0,
          "ibv_query_gid");
  struct ibv_port_attr port;
  require(ibv_query_port(pd->context, kPort, &port) == 0, "ibv_query_port");
  attr.ah_attr.dlid = port.lid;
  move(qp, &attr, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  move(qp, &attr, IBV_QPS_RTR,
       IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
           IBV_QP_MIN_RNR_TIMER);
  move(qp, &attr, IBV_QPS_RTS,
       IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
           IBV_QP_MAX_QP_RD_ATOMIC);
  return qp;
}

static void copy(struct ibv_qp* qp, const struct ibv_mr* mr) {
  struct ibv_sge source = {(uintptr_t)memory.source, sizeof memory.source, mr->lkey};
  struct ibv_send_wr request = {.sg_list = &source,
                                .num_sge = 1,
                                .opcode = IBV_WR_RDMA_WRITE,
                                .wr.rdma = {(uintptr_t)memory.target, mr->rkey}};
  struct ibv_send_wr* refused = NULL;
  require(ibv_post_send(qp, &request, &refused) == 0, "ibv_post_send");

  struct ibv_wc completion;
  int polled = 0;
  while (polled == 0) polled = ibv_poll_cq(qp->send_cq, 1, &completion);
  require(polled == 1 && completion.status == IBV_WC_SUCCESS, "the WRITE");
}

int main(void) {
  struct ibv_device** devices = ibv_get_device_list(NULL);
  require(devices != NULL && devices[0] != NULL, "finding a device");
  struct ibv_context* context = ibv_open_device(devices[0]);
  require(context != NULL, "ibv_open_device");
  ibv_free_device_list(devices);
  struct ibv_pd* pd = ibv_alloc_pd(context);
  require(pd != NULL, "ibv_alloc_pd");
  struct ibv_cq* cq = ibv_create_cq(context, 32, NULL, NULL, 0);
  require(cq != NULL, "ibv_create_cq");
  struct ibv_qp* qp = connect_to_self(pd, cq);
  struct ibv_mr* mr = register_memory(pd);
  require(mr != NULL, "ibv_reg_mr");

  copy(qp, mr);
  printf("copied: %s\n", memory.target);

  ibv_destroy_qp(qp);
  ibv_dereg_mr(mr);
  ibv_dealloc_pd(pd);
  return ibv_close_device(context);
}
