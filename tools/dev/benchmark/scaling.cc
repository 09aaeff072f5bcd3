// What objects cost in a process that already has QPS connected QPs and MRS MRs.
//
//   scaling qp QPS MRS        prints the microseconds to create, connect and destroy a QP
//   scaling unpolled QPS MRS  ... the same for one with a completion in a CQ that has QPS others
//   scaling evented QPS MRS   ... the same with a CQ of its own, whose event nobody has taken
//   scaling mr QPS MRS        ... to register and deregister a page
//   scaling pd|cq|srq|ah|mw QPS MRS   ... to create and destroy one, beside QPS others of its kind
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
#include <utility>
#include <vector>

#include <fmt/core.h>
#include <infiniband/verbs.h>

#include "kabi/rxe.h"
#include "tools/dev/benchmark/loop.h"

namespace urxe::benchmark {
namespace {

constexpr Seconds kDuration{0.5};

// Of a ring for one work request with one SGE: it has a spare slot.
template <typename Wqe>
constexpr size_t RingBytes() {
  return sizeof(rxe_queue_buf) + 2 * std::bit_ceil(sizeof(Wqe) + sizeof(rxe_sge));
}

class Device : LoopDevice {
 public:
  // All MRs cover the same page, so that only the device's tables grow.
  ibv_mr* Register() { return LoopDevice::Register(page_.data(), sizeof page_); }

  // An RC QP that is connected to itself.
  ibv_qp* CreateQp(uint32_t send_depth = 1, ibv_cq* cq = nullptr) {
    ibv_qp* qp = LoopDevice::CreateQp(cq != nullptr ? cq : cq_, send_depth);
    return Connect(qp, qp);
  }

  // One whose only completion waits in `cq`.
  ibv_qp* CreateUnpolledQp(ibv_cq* cq) {
    ibv_qp* qp = CreateQp(1, cq);
    MoveTo(qp, IBV_QPS_ERR, {}, 0);
    ibv_send_wr request = {.opcode = IBV_WR_RDMA_WRITE};
    ibv_send_wr* refused = nullptr;
    CheckVerb(ibv_post_send(qp, &request, &refused), "ibv_post_send");
    return qp;
  }
  using LoopDevice::CreateCq;

  // One whose CQ has left an event in the channel.
  ibv_qp* CreateEventedQp() {
    ibv_cq* cq = ibv_create_cq(pd_->context, 1, nullptr, channel_, 0);
    Check(cq != nullptr, "ibv_create_cq");
    CheckVerb(ibv_req_notify_cq(cq, 0), "ibv_req_notify_cq");
    return CreateUnpolledQp(cq);
  }

  ibv_pd* CreatePd() { return ibv_alloc_pd(pd_->context); }
  ibv_mw* CreateMw() { return ibv_alloc_mw(pd_, IBV_MW_TYPE_2); }
  ibv_srq* CreateSrq() {
    ibv_srq_init_attr initial = {.attr = {.max_wr = 1, .max_sge = 1}};
    return ibv_create_srq(pd_, &initial);
  }
  ibv_ah* CreateAh() {
    ibv_ah_attr route = RouteToSelf();
    return ibv_create_ah(pd_, &route);
  }

  // Between random ones of the keys.
  template <size_t kCount>
  void Write(ibv_qp* qp, std::span<const uint32_t> keys) {
    WriteWords<kCount>(qp, page_.data(), [&] { return keys[random_() % keys.size()]; });
  }

 private:
  alignas(4096) std::array<std::byte, 4096> page_ = {};
  std::minstd_rand random_;
  ibv_comp_channel* channel_ = ibv_create_comp_channel(pd_->context);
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

// To make one more of `count` objects, and to destroy a random one.
double Replacing(int count, auto create, auto destroy) {
  const auto created = [&] {
    auto* object = create();
    Check(object != nullptr, "creating an object");
    return object;
  };
  std::vector<decltype(create())> all(count);
  std::ranges::generate(all, created);
  std::minstd_rand random;
  return Microseconds([&] {
    CheckVerb(destroy(std::exchange(all[random() % all.size()], created())),
              "destroying an object");
  });
}

int DestroyWithCq(ibv_qp* qp) {
  ibv_cq* cq = qp->send_cq;
  CheckVerb(ibv_destroy_qp(qp), "ibv_destroy_qp");
  return ibv_destroy_cq(cq);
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
  if (what == "unpolled") {
    ibv_cq* cq = device.CreateCq(qps + 1);
    return Replacing(
        qps, [&] { return device.CreateUnpolledQp(cq); }, ibv_destroy_qp);
  }
  if (what == "evented")
    return Replacing(
        qps, [&] { return device.CreateEventedQp(); }, DestroyWithCq);
  if (what == "pd")
    return Replacing(
        qps, [&] { return device.CreatePd(); }, ibv_dealloc_pd);
  if (what == "cq")
    return Replacing(
        qps, [&] { return device.CreateCq(1); }, ibv_destroy_cq);
  if (what == "srq")
    return Replacing(
        qps, [&] { return device.CreateSrq(); }, ibv_destroy_srq);
  if (what == "ah")
    return Replacing(
        qps, [&] { return device.CreateAh(); }, ibv_destroy_ah);
  if (what == "mw")
    return Replacing(
        qps, [&] { return device.CreateMw(); }, ibv_dealloc_mw);
  if (what == "mr") {
    return Microseconds([&] { CheckVerb(ibv_dereg_mr(device.Register()), "ibv_dereg_mr"); });
  }
  if (what == "key") return Microseconds([&] { device.Write<kBatch>(writer, keys); }) / kBatch;
  throw std::invalid_argument(fmt::format("there is no measurement '{}'", what));
}

void Main(std::span<char*> args) {
  if (args.size() != 3 || atoi(args[1]) <= 0 || atoi(args[2]) <= 0) {
    throw std::invalid_argument(
        "usage: scaling qp|unpolled|evented|mr|pd|cq|srq|ah|mw|key|memory QPS MRS");
  }
  fmt::print("{:.3f}\n", Measure(args[0], atoi(args[1]), atoi(args[2])));
}

}  // namespace
}  // namespace urxe::benchmark

int main(int argc, char** argv) {
  return urxe::benchmark::RunProgram(urxe::benchmark::Main, argc, argv);
}
