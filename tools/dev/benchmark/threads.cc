// Threads of one process, each with a CQ and both ends of a connection, that post 8-byte WRITEs.
//
//   threads rate COUNT       prints the millions of WRITEs a second of all together
//   threads slowest COUNT    prints the slowest thread's share of the mean

#include <algorithm>
#include <atomic>
#include <future>
#include <numeric>
#include <thread>
#include <vector>

#include <fmt/core.h>

#include "tools/dev/benchmark/loop.h"

namespace urxe::benchmark::threads {
namespace {

constexpr Seconds kDuration{0.5};

ibv_qp* CreateWriter(const LoopDevice& device) {
  ibv_cq* cq = device.CreateCq(1);
  ibv_qp* writer = device.CreateQp(cq, kBatch);
  return device.Connect(writer, device.Connect(device.CreateQp(cq, 1), writer));
}

// Returns how many WRITEs a second it has completed.
double Work(const LoopDevice& device, ibv_qp* writer,
            const std::shared_future<Clock::time_point>& started) {
  alignas(64) std::array<uint64_t, 2> words{};
  ibv_mr* mr = device.Register(words.data(), sizeof(words));
  size_t writes = 0;
  for (const auto end = started.get() + kDuration; Clock::now() < end; writes += kBatch)
    WriteWords<kBatch>(writer, words.data(), [&] { return mr->lkey; });
  CheckVerb(ibv_dereg_mr(mr), "ibv_dereg_mr");
  return static_cast<double>(writes) / kDuration.count();
}

void Main(std::span<char*> args) {
  const std::string_view mode = args.size() == 2 ? args[0] : "";
  if ((mode != "rate" && mode != "slowest") || atoi(args[1]) <= 0)
    throw std::invalid_argument("usage: threads rate|slowest COUNT");
  const LoopDevice device;
  std::promise<Clock::time_point> start;
  const std::shared_future<Clock::time_point> started = start.get_future();
  std::vector<std::future<double>> threads(atoi(args[1]));
  for (auto& thread : threads)
    thread = std::async(std::launch::async, Work, device, CreateWriter(device), started);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));  // For their set-up.
  start.set_value(Clock::now());

  std::vector<double> rates(threads.size());
  std::ranges::transform(threads, rates.begin(), &std::future<double>::get);
  const double total = std::reduce(rates.begin(), rates.end());
  const double mean = total / static_cast<double>(rates.size());
  fmt::print("{:.3f}\n", mode == "rate" ? total / 1e6 : std::ranges::min(rates) / mean);
}

}  // namespace
}  // namespace urxe::benchmark::threads

int main(int argc, char** argv) {
  return urxe::benchmark::RunProgram(urxe::benchmark::threads::Main, argc, argv);
}
