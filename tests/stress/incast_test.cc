// Many writers, one target, one CPU and small socket buffers: the worst case for a lossless design.
#include <netinet/in.h>
#include <sched.h>
#include <sys/socket.h>

#include <csignal>
#include <deque>
#include <filesystem>
#include <string>
#include <tuple>
#include <vector>

#include "tests/harness/harness.h"

namespace urxe::test {
namespace {

constexpr size_t kWriters = 32;
constexpr size_t kWrites = 16;
constexpr size_t kWriteSize = kMiB / 8;
constexpr size_t kShare = kWrites * kWriteSize;

// Threads and processes that start later inherit it.
void KeepToOneCpu() {
  cpu_set_t cpus{};
  CPU_SET(sched_getcpu(), &cpus);
  Check(sched_setaffinity(0, sizeof(cpus), &cpus) == 0, "sched_setaffinity");
}

int OptionOf(int socket, int option) {
  int value = 0;
  socklen_t size = sizeof(value);
  return getsockopt(socket, SOL_SOCKET, option, &value, &size) == 0 ? value : -1;
}

std::vector<int> UdpSockets() {
  std::vector<int> sockets;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int fd = std::stoi(entry.path().filename());
    if (OptionOf(fd, SO_PROTOCOL) == IPPROTO_UDP) sockets.push_back(fd);
  }
  return sockets;
}

class IncastTest : public testing::TestWithParam<std::tuple<int, ibv_mtu>> {
 protected:
  static int BufferSize() { return std::get<int>(GetParam()); }

  // With perftest's timeout.
  static Endpoint NewEndpoint(const Pd& pd) {
    return Endpoint({.pd = pd, .mtu = std::get<ibv_mtu>(GetParam()), .timeout = 14});
  }

  // Before a QP connects, which is when the device looks.
  static void ShrinkBuffers() {
    const int half = BufferSize() / 2;  // The kernel doubles it.
    for (const int socket : UdpSockets()) {
      for (const int option : {SO_RCVBUF, SO_SNDBUF})
        Check(setsockopt(socket, SOL_SOCKET, option, &half, sizeof(half)) == 0, "setsockopt");
    }
  }

  static void ExpectSmallBuffers() {
    EXPECT_FALSE(UdpSockets().empty());
    for (const int socket : UdpSockets()) {
      EXPECT_EQ(OptionOf(socket, SO_RCVBUF), BufferSize());
      EXPECT_EQ(OptionOf(socket, SO_SNDBUF), BufferSize());
    }
  }

  static void WriteTo(Channel& target, uint32_t seed) {
    Endpoint endpoint = NewEndpoint(Pd());
    const Region source = endpoint.Register(kShare);
    source.Fill(seed);
    ShrinkBuffers();
    target.Connect(endpoint);
    const auto share = target.Get<Slice>();

    for (size_t offset = 0; offset < kShare; offset += kWriteSize)
      endpoint.Write(source.Part(offset, kWriteSize), share.Part(offset, kWriteSize));

    for (size_t i = 0; i < kWrites; ++i) ASSERT_THAT(endpoint.NextCompletion(), Succeeded());
    EXPECT_EQ(endpoint.State(), IBV_QPS_RTS);
    ExpectSmallBuffers();
  }
};

TEST_P(IncastTest, ThirtyTwoProcessesWriteToOne) {
  KeepToOneCpu();
  std::deque<Child> writers;
  for (size_t i = 0; i < kWriters; ++i)
    writers.emplace_back([i](Channel& target) { WriteTo(target, i + 1); });
  const Pd pd;
  const Region target(pd, Mapping(kWriters * kShare));
  std::deque<Endpoint> endpoints;
  for (size_t i = 0; i < kWriters; ++i) endpoints.push_back(NewEndpoint(pd));
  ShrinkBuffers();
  for (size_t i = 0; i < kWriters; ++i) writers[i].Connect(endpoints[i]);

  // They are held back, so that the first is not done before the last begins.
  for (Child& writer : writers) writer.Stop();
  for (size_t i = 0; i < kWriters; ++i) writers[i].Put(target.Part(i * kShare, kShare));
  for (const Child& writer : writers) writer.Signal(SIGCONT);

  for (Child& writer : writers) EXPECT_EQ(writer.Wait(), 0);
  const Region expected(pd, Mapping(kShare));
  for (size_t i = 0; i < kWriters; ++i) {
    expected.Fill(i + 1);
    EXPECT_TRUE(SameBytes(target.Part(i * kShare, kShare), expected)) << "writer " << i;
    EXPECT_EQ(endpoints[i].State(), IBV_QPS_RTS);
  }
  ExpectSmallBuffers();
}

// The usual net.core.rmem_max is 212,992, and lets a socket have twice that.
INSTANTIATE_TEST_SUITE_P(Buffers, IncastTest,
                         testing::Combine(testing::Values(212'992, 2 * 212'992),
                                          testing::Values(IBV_MTU_1024, IBV_MTU_4096)));

}  // namespace
}  // namespace urxe::test
