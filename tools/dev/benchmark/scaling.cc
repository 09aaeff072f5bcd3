// What objects cost in a process that already has QPS connected QPs and MRS MRs.
//
//   scaling qp QPS MRS        prints the microseconds to create, connect and destroy a QP
//   scaling mr QPS MRS        ... to register and deregister a page
//   scaling key QPS MRS       ... for each 8-byte WRITE between two random ones of the MRs
//   scaling memory QPS MRS    prints the bytes that each of the QPs takes beyond its rings, once it
//                             has carried a WRITE and fallen idle

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <random>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/core.h>
#include <infiniband/verbs.h>

#include "kabi/rxe.h"
#include "tools/dev/benchmark/device.h"

namespace urxe::benchmark {
namespace {

constexpr int kAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
constexpr Seconds kDuration{0.5};
// WRITEs that are posted together share their system calls, which would otherwise hide the lookups.
constexpr size_t kBatch = 32;

// Of a ring for one work request with one SGE: it has a spare slot.
template <typename Wqe>
constexpr size_t RingBytes() {
  return sizeof(rxe_queue_buf) + 2 * std::bit_ceil(sizeof(Wqe) + sizeof(rxe_sge));
}

class Device : OpenDevice {
 public:
  // All MRs cover the same page, so that only the device's tables grow.
  ibv_mr* Register() {
    ibv_mr* mr = ibv_reg_mr(pd_, page_.data(), sizeof page_, kAccess);
    Check(mr != nullptr, "ibv_reg_mr");
    return mr;
  }

  // An RC QP that is connected to itself.
  ibv_qp* CreateQp(uint32_t send_depth = 1) {
    ibv_qp_init_attr initial = {
        .send_cq = cq_,
        .recv_cq = cq_,
        .cap = {.max_send_wr = send_depth, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC};
    ibv_qp* qp = ibv_create_qp(pd_, &initial);
    Check(qp != nullptr, "ibv_create_qp");
    const ibv_qp_attr attributes = {.path_mtu = IBV_MTU_1024,
                                    .dest_qp_num = qp->qp_num,
                                    .qp_access_flags = kAccess,
                                    .ah_attr = RouteToSelf(),
                                    .max_rd_atomic = 16,
                                    .max_dest_rd_atomic = 16,
                                    .port_num = 1,
                                    .timeout = 14,
                                    .retry_cnt = 7};
    MoveTo(qp, IBV_QPS_INIT, attributes, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    MoveTo(qp, IBV_QPS_RTR, attributes,
           IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
               IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    MoveTo(qp, IBV_QPS_RTS, attributes,
           IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
               IBV_QP_RNR_RETRY);
    return qp;
  }

  // Posts kCount WRITEs between random ones of the keys, and waits for the last.
  template <size_t kCount>
  void Write(ibv_qp* qp, std::span<const uint32_t> keys) {
    const auto source = reinterpret_cast<uintptr_t>(page_.data());
    const auto any_key = [&] { return keys[random_() % keys.size()]; };
    std::array<ibv_sge, kCount> pieces;
    std::array<ibv_send_wr, kCount> requests;
    for (size_t i = 0; i < kCount; ++i) {
      const bool is_last = i + 1 == kCount;
      pieces[i] = {source, sizeof(uint64_t), any_key()};
      requests[i] = {.next = is_last ? nullptr : &requests[i + 1],
                     .sg_list = &pieces[i],
                     .num_sge = 1,
                     .opcode = IBV_WR_RDMA_WRITE,
                     .send_flags = is_last ? unsigned{IBV_SEND_SIGNALED} : 0,
                     .wr = {.rdma = {source + sizeof(uint64_t), any_key()}}};
    }
    ibv_send_wr* refused = nullptr;
    CheckVerb(ibv_post_send(qp, requests.data(), &refused), "ibv_post_send");
    ibv_wc completion = {};
    int polled = 0;
    while (polled == 0) polled = ibv_poll_cq(cq_, 1, &completion);
    Check(polled == 1, "ibv_poll_cq");
    if (completion.status != IBV_WC_SUCCESS) {
      throw std::runtime_error(ibv_wc_status_str(completion.status));
    }
  }

 private:
  alignas(4096) std::array<std::byte, 4096> page_ = {};
  std::minstd_rand random_;
};

double ResidentBytes(std::string_view field) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (double kibibytes = 0; word == field && status >> kibibytes) return kibibytes * 1024;
  }
  throw std::runtime_error(fmt::format("/proc/self/status has no {}", field));
}

// Creates the QPs, and returns the bytes that each takes beyond its rings.
double AddIdleQps(Device& device, int count, std::span<const uint32_t> keys) {
  const double private_before = ResidentBytes("RssAnon:");
  const double shared_before = ResidentBytes("RssShmem:");
  for (int i = 0; i < count; ++i) device.Write<1>(device.CreateQp(), keys);
  const double own = (ResidentBytes("RssAnon:") - private_before) / count;
  const double shared = (ResidentBytes("RssShmem:") - shared_before) / count;
  // The stock provider's rings are in shared memory, and ours on the heap.
  constexpr double kRings = RingBytes<rxe_send_wqe>() + RingBytes<rxe_recv_wqe>();
  return shared >= kRings ? own : own + shared - kRings;
}

// The median over batches: it ignores those that the scheduler interrupts.
double Microseconds(auto operation) {
  std::vector<Seconds> batches;
  for (const auto end = Clock::now() + kDuration; Clock::now() < end;) {
    const Clock::time_point start = Clock::now();
    for (size_t i = 0; i < kBatch; ++i) operation();
    batches.emplace_back(Clock::now() - start);
  }
  std::ranges::sort(batches);
  return batches[batches.size() / 2].count() * 1e6 / kBatch;
}

double Measure(std::string_view what, int qps, int mrs) {
  Device device;
  std::vector<uint32_t> keys(mrs);
  for (uint32_t& key : keys) key = device.Register()->rkey;
  // The first QP also starts the engine and borrows a socket.
  ibv_qp* writer = device.CreateQp(kBatch);
  device.Write<kBatch>(writer, keys);
  const double bytes_of_qp = AddIdleQps(device, qps, keys);

  if (what == "memory") return bytes_of_qp;
  if (what == "qp") {
    return Microseconds([&] { CheckVerb(ibv_destroy_qp(device.CreateQp()), "ibv_destroy_qp"); });
  }
  if (what == "mr") {
    return Microseconds([&] { CheckVerb(ibv_dereg_mr(device.Register()), "ibv_dereg_mr"); });
  }
  if (what == "key") return Microseconds([&] { device.Write<kBatch>(writer, keys); }) / kBatch;
  throw std::invalid_argument(fmt::format("there is no measurement '{}'", what));
}

void Main(std::span<char*> args) {
  if (args.size() != 3 || atoi(args[1]) <= 0 || atoi(args[2]) <= 0) {
    throw std::invalid_argument("usage: scaling qp|mr|key|memory QPS MRS");
  }
  fmt::print("{:.3f}\n", Measure(args[0], atoi(args[1]), atoi(args[2])));
}

}  // namespace
}  // namespace urxe::benchmark

int main(int argc, char** argv) {
  return urxe::benchmark::RunProgram(urxe::benchmark::Main, argc, argv);
}
