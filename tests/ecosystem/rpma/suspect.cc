// Two threads that do with verbs what looks wrong to a checking tool, but is right on hardware.
// Given the name of a bug, they then also do something that is wrong.
//
//   suspect [uninitialised | leak | freed | race]
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string_view>
#include <thread>
#include <utility>

#include <infiniband/verbs.h>

#include "tests/ecosystem/rpma/require.h"

namespace urxe::test {
namespace {

constexpr unsigned kAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                             IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
constexpr size_t kSize = 3000;

// A QP that is connected to itself.
class Loop {
 public:
  explicit Loop(ibv_device* device) : context_(ibv_open_device(device)) {
    Require(context_ != nullptr);
    pd_ = ibv_alloc_pd(context_);
    cq_ = ibv_create_cq(context_, 4, nullptr, nullptr, 0);
    ibv_qp_init_attr init{
        .send_cq = cq_, .recv_cq = cq_, .cap = {2, 2, 1, 1, 64}, .qp_type = IBV_QPT_RC};
    qp_ = ibv_create_qp(pd_, &init);
    Require(qp_ != nullptr);

    ibv_qp_attr attributes{.path_mtu = IBV_MTU_1024,
                           .dest_qp_num = qp_->qp_num,
                           .qp_access_flags = kAccess,
                           .ah_attr = {.grh = {.hop_limit = 1}, .is_global = 1, .port_num = 1},
                           .max_rd_atomic = 1,
                           .max_dest_rd_atomic = 1,
                           .port_num = 1,
                           .timeout = 18,
                           .retry_cnt = 7};
    Require(ibv_query_gid(context_, 1, 0, &attributes.ah_attr.grh.dgid) == 0);
    const auto move_to = [&](ibv_qp_state state, int mask) {
      attributes.qp_state = state;
      Require(ibv_modify_qp(qp_, &attributes, IBV_QP_STATE | mask) == 0);
    };
    move_to(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    move_to(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                             IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    move_to(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                             IBV_QP_MAX_QP_RD_ATOMIC);
  }
  Loop(const Loop&) = delete;
  ~Loop() {
    Require(ibv_destroy_qp(qp_) == 0 && ibv_destroy_cq(cq_) == 0);
    ibv_dealloc_pd(pd_);
    ibv_close_device(context_);
  }

  ibv_mr* Register(void* start, size_t size) {
    ibv_mr* region = ibv_reg_mr(pd_, start, size, kAccess);
    Require(region != nullptr);
    return region;
  }

  void Receive(const ibv_mr* region) {
    ibv_sge sge{Address(region), kSize, region->lkey};
    ibv_recv_wr request{.sg_list = &sge, .num_sge = 1};
    ibv_recv_wr* refused = nullptr;
    Require(ibv_post_recv(qp_, &request, &refused) == 0);
  }

  // Fields that the opcode does not use stay uninitialised.
  void Post(ibv_wr_opcode opcode, const ibv_mr* local, uint32_t size, const ibv_mr* remote,
            unsigned flags = 0) {
    ibv_sge sge{Address(local), size, local->lkey};
    ibv_send_wr request;
    request.wr_id = 0;
    request.next = nullptr;
    request.sg_list = &sge;
    request.num_sge = 1;
    request.opcode = opcode;
    request.send_flags = flags | IBV_SEND_SIGNALED;
    if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
      request.wr.atomic = {Address(remote), 1, 2, remote->rkey};
    } else if (opcode != IBV_WR_SEND) {
      request.wr.rdma = {Address(remote), remote->rkey};
    }
    ibv_send_wr* refused = nullptr;
    Require(ibv_post_send(qp_, &request, &refused) == 0);
  }

  void Await(int completions) {
    while (completions > 0) {
      ibv_wc completion;
      const int count = ibv_poll_cq(cq_, 1, &completion);
      Require(count == 0 || (count == 1 && completion.status == IBV_WC_SUCCESS));
      completions -= count;
    }
  }

 private:
  static uint64_t Address(const ibv_mr* region) {
    return reinterpret_cast<uintptr_t>(region->addr);
  }

  ibv_context* context_;
  ibv_pd* pd_;
  ibv_cq* cq_;
  ibv_qp* qp_;
};

// Registered, and uninitialised.
struct Buffer {
  explicit Buffer(Loop& loop) : region(loop.Register(bytes->data(), kSize)) {}
  Buffer(const Buffer&) = delete;
  ~Buffer() { Require(ibv_dereg_mr(region) == 0); }

  volatile uint8_t& operator[](size_t index) { return (*bytes)[index]; }
  // Branches on a byte, which memcheck allows only if it is defined.
  void Consult(size_t index) {
    if ((*this)[index] == 1) getppid();
  }

  std::unique_ptr<std::array<uint8_t, kSize>> bytes =
      std::make_unique_for_overwrite<std::array<uint8_t, kSize>>();
  ibv_mr* region;
};

// Returns with the first `size` bytes of `to` received.
void Send(Loop& loop, Buffer& from, Buffer& to, uint32_t size, unsigned flags = 0) {
  loop.Receive(to.region);
  loop.Post(IBV_WR_SEND, from.region, size, nullptr, flags);
  loop.Await(2);
}

void MoveUninitialisedBytes(Loop& loop) {
  for (const unsigned flags : {0U, unsigned{IBV_SEND_INLINE}}) {
    Buffer from(loop);
    Buffer to(loop);
    Send(loop, from, to, 64, flags);
    to.Consult(63);
  }
  for (const ibv_wr_opcode opcode :
       {IBV_WR_RDMA_READ, IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_FETCH_AND_ADD}) {
    Buffer local(loop);
    Buffer remote(loop);
    loop.Post(opcode, local.region, 8, remote.region);
    loop.Await(1);
    local.Consult(7);
  }
}

// Nobody polls, so the engine's thread writes what this one is reading.
void SpinOnTheLastByte(Loop& loop) {
  Buffer from(loop);
  Buffer to(loop);
  std::memset(to.bytes->data(), 0, kSize);
  std::memset(from.bytes->data(), 1, kSize);
  loop.Post(IBV_WR_RDMA_WRITE, from.region, kSize, to.region);
  while (to[kSize - 1] == 0) {
  }
  Require(to[0] == 1);
  loop.Await(1);
}

// As caches of registrations do. The page starts with something that is not this block.
void RegisterAWholePage(Loop& loop) {
  const auto block = std::make_unique<char>();
  const uintptr_t page = reinterpret_cast<uintptr_t>(block.get()) & -uintptr_t{4096};
  Require(ibv_dereg_mr(loop.Register(reinterpret_cast<void*>(page), 4096)) == 0);
}

void ReadACounter() {
  FILE* counter = std::fopen("/sys/class/infiniband/urxe0/ports/1/hw_counters/sent_pkts", "re");
  Require(counter != nullptr && std::fgetc(counter) > '0');
  std::fclose(counter);
}

// The device faults, and must recover under the tool's own signal handlers.
void SendFromAPageThatIsProtectedAndThenGone(Loop& loop) {
  void* page = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ibv_mr* region = loop.Register(page, kSize);
  Buffer to(loop);
  *static_cast<uint8_t*>(page) = 7;
  for (const bool unmapped : {false, true}) {
    Require((unmapped ? munmap(page, kSize) : mprotect(page, kSize, PROT_NONE)) == 0);
    loop.Receive(to.region);
    loop.Post(IBV_WR_SEND, region, 1, nullptr);
    loop.Await(2);
    Require(std::exchange(to.bytes->front(), 0) == 7);
    if (!unmapped) Require(mprotect(page, kSize, PROT_READ) == 0);
  }
  Require(ibv_dereg_mr(region) == 0);
}

pthread_barrier_t both_threads;
volatile int unguarded;

void Commit(std::string_view bug, Loop& loop) {
  Buffer from(loop);
  Buffer to(loop);
  if (bug == "uninitialised") {
    Send(loop, from, to, 64);
    to.Consult(64);
  } else if (bug == "leak") {
    loop.Register(from.bytes->data(), kSize);
  } else if (bug == "freed") {
    from.bytes.reset();
    Send(loop, from, to, 64);
  } else {
    Require(bug == "race");
    pthread_barrier_wait(&both_threads);
    unguarded = unguarded + 1;
  }
}

void Work(ibv_device* device, std::string_view bug) {
  Loop loop(device);
  MoveUninitialisedBytes(loop);
  SpinOnTheLastByte(loop);
  RegisterAWholePage(loop);
  ReadACounter();
  if (!bug.empty()) Commit(bug, loop);
  SendFromAPageThatIsProtectedAndThenGone(loop);
}

}  // namespace
}  // namespace urxe::test

int main(int argc, char** argv) {
  using urxe::test::Work;
  const std::string_view bug = argc > 1 ? argv[1] : "";
  ibv_device** devices = ibv_get_device_list(nullptr);
  urxe::test::Require(devices != nullptr && devices[0] != nullptr);
  pthread_barrier_init(&urxe::test::both_threads, nullptr, 2);
  std::thread other(Work, devices[0], bug);
  Work(devices[0], bug);
  other.join();
  ibv_free_device_list(devices);
}
