// Prints the median microseconds from posting an operation that perftest lacks to its completion.
// The target is another process, which calls no verb meanwhile.
//
//   round_trips atomic-write|flush
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "tools/commands/demo/endpoint.h"
#include "tools/dev/benchmark/program.h"

namespace urxe::benchmark {
namespace {

struct Side {
  demo::Address address;
  demo::RemoteRegion word;
};

Side Exchange(int socket, Side side) {
  Check(write(socket, &side, sizeof(side)) == sizeof(side) &&
            read(socket, &side, sizeof(side)) == sizeof(side),
        "meeting the other process");
  return side;
}

double MedianRoundTrip(demo::Endpoint& endpoint, const demo::RemoteRegion& word, bool flush) {
  const auto build = [&](ibv_qp_ex* qp) {
    constexpr uint64_t kValue = 1;
    if (!flush) return ibv_wr_atomic_write(qp, word.rkey, word.start, &kValue);
    urxedv_wr_flush(qp, word.rkey, word.start, sizeof(kValue), URXEDV_FLUSH_GLOBAL,
                    URXEDV_FLUSH_RANGE);
  };
  std::vector<Seconds> times(10'000);
  for (Seconds& time : times) {
    const Clock::time_point start = Clock::now();
    if (endpoint.Perform(build) != IBV_WC_SUCCESS) throw std::runtime_error("a request has failed");
    time = Clock::now() - start;
  }
  std::ranges::sort(times);
  return times[times.size() / 2].count() * 1e6;
}

void MeasureRoundTrips(std::span<char*> arguments) {
  const std::string_view operation = arguments.size() == 1 ? arguments[0] : "";
  if (operation != "atomic-write" && operation != "flush")
    throw std::invalid_argument("the argument is atomic-write or flush");
  std::array<int, 2> sockets{};
  Check(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets.data()) == 0, "socketpair");
  const pid_t target = fork();
  Check(target >= 0, "fork");
  close(sockets[target == 0 ? 1 : 0]);
  const int socket = sockets[target == 0 ? 0 : 1];

  static uint64_t word;
  demo::Endpoint endpoint;
  const ibv_mr* mr = endpoint.Register(
      &word, sizeof(word),
      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | URXEDV_ACCESS_FLUSH_GLOBAL);
  const Side peer =
      Exchange(socket, {endpoint.Own(), {reinterpret_cast<uintptr_t>(&word), mr->rkey}});
  endpoint.Connect(peer.address);
  Exchange(socket, {});
  if (target != 0) fmt::print("{}\n", MedianRoundTrip(endpoint, peer.word, operation == "flush"));
  Exchange(socket, {});
  if (target != 0) waitpid(target, nullptr, 0);
}

}  // namespace
}  // namespace urxe::benchmark

int main(int argc, char** argv) {
  return urxe::benchmark::RunProgram(urxe::benchmark::MeasureRoundTrips, argc, argv);
}
