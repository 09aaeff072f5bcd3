// Usage: log_append FILE [persistent|visibility|none]
// A server maps FILE, and a client appends records to it without the server's help. The second
// argument is the FLUSH between a record and the count: only the default survives a power cut.

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <infiniband/urxedv.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>

#include "log.h"

enum { kRecords = 20 };

// What the server tells the client. Addresses are offsets in the file.
struct welcome {
  uint64_t count;
  uint32_t rkey;
};

static void require(int succeeded, const char* what) {
  if (succeeded) return;
  fprintf(stderr, "log_append: %s: %s\n", what, strerror(errno));
  exit(1);
}

static size_t offset_of(uint64_t record) {
  return sizeof(struct log) + record * sizeof(struct record);
}

static void append(struct rdma_cm_id* id, struct welcome log, int first_flush) {
  struct record record = {0};
  snprintf(record.text, sizeof record.text, "This is record %llu.", log.count + 1ULL);
  record.checksum = checksum_of(&record);
  const uint64_t place = offset_of(log.count++);

  struct ibv_qp_ex* qp = ibv_qp_to_qp_ex(id->qp);
  ibv_wr_start(qp);
  qp->wr_flags = 0;
  ibv_wr_rdma_write(qp, log.rkey, place);
  ibv_wr_set_inline_data(qp, &record, sizeof record);
  if (first_flush != 0)
    urxedv_wr_flush(qp, log.rkey, place, sizeof record, first_flush, URXEDV_FLUSH_RANGE);
  ibv_wr_atomic_write(qp, log.rkey, 0, &log.count);
  qp->wr_flags = IBV_SEND_SIGNALED;
  urxedv_wr_flush(qp, log.rkey, 0, sizeof log.count, URXEDV_FLUSH_PERSISTENT, URXEDV_FLUSH_RANGE);
  errno = ibv_wr_complete(qp);
  require(errno == 0, "posting");

  struct ibv_wc completion;
  require(rdma_get_send_comp(id, &completion) == 1, "waiting");
  if (completion.status == IBV_WC_SUCCESS) return;
  fprintf(stderr, "log_append: appending: %s\n", ibv_wc_status_str(completion.status));
  exit(1);
}

static void create_qp(struct rdma_cm_id* id, uint64_t operations) {
  struct ibv_qp_init_attr_ex init = {
      .cap = {.max_send_wr = 4, .max_recv_wr = 1, .max_inline_data = sizeof(struct record)},
      .qp_type = IBV_QPT_RC,
      .comp_mask = operations != 0 ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0,
      .send_ops_flags = operations};
  require(rdma_create_qp_ex(id, &init) == 0, "creating a QP");
}

static void client(struct sockaddr_in server, int first_flush) {
  struct rdma_cm_id* id = NULL;
  require(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP) == 0 &&
              rdma_resolve_addr(id, NULL, (struct sockaddr*)&server, 2000) == 0 &&
              rdma_resolve_route(id, 2000) == 0,
          "finding the server");
  create_qp(id, IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_ATOMIC_WRITE | URXEDV_QP_EX_WITH_FLUSH);
  require(rdma_connect(id, NULL) == 0, "connecting");
  struct welcome log;
  memcpy(&log, id->event->param.conn.private_data, sizeof log);
  for (int i = 0; i < kRecords; ++i, ++log.count) append(id, log, first_flush);
}

// Tells the client its address through `to_client`. The device does the rest.
static void server(const char* path, int to_client) {
  const int file = open(path, O_RDWR | O_CREAT, 0666);
  uint64_t count = 0;
  require(file >= 0 && read(file, &count, sizeof count) >= 0, "opening the log");
  const size_t size = offset_of(count + kRecords);
  require(ftruncate(file, (off_t)size) == 0, "growing the log");
  void* log = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  require(log != MAP_FAILED, "mapping the log");

  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  struct rdma_cm_id* listener = NULL;
  require(rdma_create_id(NULL, &listener, NULL, RDMA_PS_TCP) == 0 &&
              rdma_bind_addr(listener, (struct sockaddr*)&address) == 0 &&
              rdma_listen(listener, 1) == 0,
          "listening");
  address.sin_port = rdma_get_src_port(listener);
  struct rdma_cm_id* id = NULL;
  require(write(to_client, &address, sizeof address) > 0 && rdma_get_request(listener, &id) == 0,
          "meeting the client");

  create_qp(id, 0);
  const int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_ZERO_BASED |
                     URXEDV_ACCESS_FLUSH_GLOBAL | URXEDV_ACCESS_FLUSH_PERSISTENT;
  const struct ibv_mr* mr = ibv_reg_mr(id->pd, log, size, access);
  require(mr != NULL, "registering the log");
  struct welcome welcome = {count, mr->rkey};
  struct rdma_conn_param terms = {
      .private_data = &welcome, .private_data_len = sizeof welcome, .responder_resources = 4};
  require(rdma_accept(id, &terms) == 0, "accepting");
}

int main(int argc, char** argv) {
  const char* flush = argc == 3 ? argv[2] : "persistent";
  const int first_flush = strcmp(flush, "persistent") == 0   ? URXEDV_FLUSH_PERSISTENT
                          : strcmp(flush, "visibility") == 0 ? URXEDV_FLUSH_GLOBAL
                                                             : 0;
  if (argc < 2 || argc > 3 || (first_flush == 0 && strcmp(flush, "none") != 0)) {
    fprintf(stderr, "usage: log_append FILE [persistent|visibility|none]\n");
    return 2;
  }
  int ends[2];
  require(pipe(ends) == 0, "pipe");
  const pid_t child = fork();
  require(child >= 0, "fork");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    server(argv[1], ends[1]);
    pause();
  }
  close(ends[1]);
  struct sockaddr_in address;
  if (read(ends[0], &address, sizeof address) <= 0) return 1;  // The server has said why.
  client(address, first_flush);
  kill(child, SIGKILL);
  wait(NULL);
  printf("appended %d records\n", kRecords);
  return 0;
}
