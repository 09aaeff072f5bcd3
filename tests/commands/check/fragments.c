// What the fragments of docs/check.md and mistakes.md build on.

#include <arpa/inet.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

// Not 1, which a finding gives.
#define MUST(condition) \
  ((condition) ? (void)0 : (printf("line %d: not %s\n", __LINE__, #condition), exit(2)))

enum { SIZE = 1 << 20, DEPTH = 16 };
enum { ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ };

struct end {
  struct ibv_context* context;
  struct ibv_pd* pd;
  struct ibv_comp_channel* channel;
  struct ibv_cq* cq;
  struct ibv_qp* qp;
  struct ibv_mr* mr;
  char* buffer;
  struct ibv_qp_init_attr init;  // For new_qp.
  struct ibv_qp_attr attr;       // For connect_qp.
  // For post and receive.
  uint32_t lkey;
  uint32_t rkey;
  uint64_t remote;
  unsigned flags;
  struct ibv_ah* ah;
};
static struct end a, b;

static char* map(void* address) {
  return mmap(address, SIZE, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
}

static struct end* peer_of(struct end* e) { return e == &a ? &b : &a; }

// Makes that memory the end's buffer, in a new MR.
static void use_memory(struct end* e, char* memory, size_t size) {
  MUST(e->mr = ibv_reg_mr(e->pd, e->buffer = memory, size, ACCESS));
  e->lkey = e->mr->lkey;
  peer_of(e)->rkey = e->mr->rkey;
  peer_of(e)->remote = (uintptr_t)memory;
}

// Gives the end another QP, in INIT.
static void new_qp(struct end* e) {
  if (e->qp) MUST(!ibv_destroy_qp(e->qp));
  e->init.send_cq = e->init.recv_cq = e->cq;
  struct ibv_qp_init_attr init = e->init;
  MUST(e->qp = ibv_create_qp(e->pd, &init));
  struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .port_num = 1, .qp_access_flags = ACCESS};
  const int access = init.qp_type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
  MUST(!ibv_modify_qp(e->qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | access));
  peer_of(e)->attr.dest_qp_num = e->qp->qp_num;
}

static void connect_qp(struct end* e) {
  const int connected = e->init.qp_type != IBV_QPT_UD;
  const int reliable = e->init.qp_type == IBV_QPT_RC;
  const int path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
  const int responder = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  const int requester =
      IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  e->attr.qp_state = IBV_QPS_RTR;
  MUST(!ibv_modify_qp(e->qp, &e->attr, IBV_QP_STATE | connected * path | reliable * responder));
  e->attr.qp_state = IBV_QPS_RTS;
  MUST(!ibv_modify_qp(e->qp, &e->attr, IBV_QP_STATE | IBV_QP_SQ_PSN | reliable * requester));
  if (!connected) MUST(e->ah = ibv_create_ah(e->pd, &e->attr.ah_attr));
}

static void reconnect(void) {
  new_qp(&a);
  new_qp(&b);
  connect_qp(&a);
  connect_qp(&b);
}

static void open_end(struct end* e, int device) {
  struct ibv_device** devices = ibv_get_device_list(NULL);
  MUST(devices && (e->context = ibv_open_device(devices[device])));
  ibv_free_device_list(devices);
  MUST(e->pd = ibv_alloc_pd(e->context));
  MUST(e->channel = ibv_create_comp_channel(e->context));
  MUST(e->cq = ibv_create_cq(e->context, 8 * DEPTH, NULL, e->channel, 0));
  use_memory(e, map(NULL), SIZE);
  e->flags = IBV_SEND_SIGNALED;
  e->init = (struct ibv_qp_init_attr){.cap = {DEPTH, DEPTH, 1, 1, 0}, .qp_type = IBV_QPT_RC};
  e->attr =
      (struct ibv_qp_attr){.path_mtu = IBV_MTU_1024,
                           .max_rd_atomic = 4,
                           .max_dest_rd_atomic = 4,
                           .min_rnr_timer = 1,
                           .timeout = 12,
                           .retry_cnt = 7,
                           .rnr_retry = 7,
                           .ah_attr = {.grh = {.hop_limit = 1}, .is_global = 1, .port_num = 1}};
  for (struct ibv_gid_entry entry;; ++e->attr.ah_attr.grh.sgid_index) {
    MUST(!ibv_query_gid_ex(e->context, 1, e->attr.ah_attr.grh.sgid_index, &entry, 0));
    e->attr.ah_attr.grh.dgid = entry.gid;
    if (entry.gid_type == IBV_GID_TYPE_ROCE_V2 && entry.gid.raw[11] == 0xff) break;
  }
}

static int post(struct end* e, enum ibv_wr_opcode opcode, uint32_t length) {
  static uint64_t posts;
  struct ibv_sge sge = {(uintptr_t)e->buffer, length, e->lkey};
  struct ibv_send_wr *refused, wr = {.wr_id = ++posts,
                                     .sg_list = &sge,
                                     .num_sge = 1,
                                     .opcode = opcode,
                                     .send_flags = e->flags,
                                     .wr.rdma = {e->remote, e->rkey}};
  if (e->ah) {
    wr.wr.ud.ah = e->ah;
    wr.wr.ud.remote_qpn = e->attr.dest_qp_num;
    wr.wr.ud.remote_qkey = 0;
  }
  return ibv_post_send(e->qp, &wr, &refused);
}

static int receive(struct end* e) {
  struct ibv_sge sge = {(uintptr_t)e->buffer, 4096, e->lkey};
  struct ibv_recv_wr *refused, wr = {.sg_list = &sge, .num_sge = 1};
  return e->init.srq ? ibv_post_srq_recv(e->init.srq, &wr, &refused)
                     : ibv_post_recv(e->qp, &wr, &refused);
}

static struct ibv_wc complete(struct end* e) {
  struct ibv_wc wc;
  while (ibv_poll_cq(e->cq, 1, &wc) == 0) continue;
  return wc;
}

static void succeed(struct end* e) { MUST(complete(e).status == IBV_WC_SUCCESS); }

// Returns the CQ of the next event.
static struct ibv_cq* take_cq_event(struct end* e) {
  struct ibv_cq* cq;
  void* unused;
  MUST(!ibv_get_cq_event(e->channel, &cq, &unused));
  return cq;
}

static struct rdma_event_channel *server_channel, *client_channel;
static struct rdma_cm_id *server, *client;

static struct rdma_cm_event* take_cm_event(struct rdma_event_channel* channel) {
  struct rdma_cm_event* event;
  MUST(!rdma_get_cm_event(channel, &event));
  return event;
}

// `server` is bound, and `client` has a route to it.
static void open_ids(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  MUST((server_channel = rdma_create_event_channel()) &&
       (client_channel = rdma_create_event_channel()));
  MUST(!rdma_create_id(server_channel, &server, NULL, RDMA_PS_TCP));
  MUST(!rdma_create_id(client_channel, &client, NULL, RDMA_PS_TCP));
  MUST(!rdma_bind_addr(server, (struct sockaddr*)&address));
  MUST(!rdma_resolve_addr(client, NULL, rdma_get_local_addr(server), 1000));
  rdma_ack_cm_event(take_cm_event(client_channel));
  MUST(!rdma_resolve_route(client, 1000));
  rdma_ack_cm_event(take_cm_event(client_channel));
}

static void request_connection(void) {
  struct rdma_conn_param offer = {
      .private_data = "hello", .private_data_len = 6, .qp_num = a.qp->qp_num};
  MUST(!rdma_connect(client, &offer));
}

static pthread_t event_thread;
static pthread_barrier_t handled;
static volatile int stopping;

static void* handle_events(void* unused) {
  struct rdma_event_channel channel = *server_channel;
  struct rdma_cm_event* event;
  while (!stopping && !rdma_get_cm_event(&channel, &event)) {
    rdma_ack_cm_event(event);
    pthread_barrier_wait(&handled);
    usleep(20000);
  }
  return unused;
}

// Starts a thread that takes the server's events, and returns while that is busy with one.
static void start_event_thread(void) {
  open_ids();
  MUST(!rdma_listen(server, 1));
  request_connection();
  pthread_barrier_init(&handled, NULL, 2);
  pthread_create(&event_thread, NULL, handle_events, NULL);
  pthread_barrier_wait(&handled);
}

static void* acknowledge_soon(void* cq) {
  usleep(20000);
  ibv_ack_cq_events(cq, 1);
  return NULL;
}

static void start(void) {
  open_end(&a, 0);
  open_end(&b, 0);
  reconnect();
}
