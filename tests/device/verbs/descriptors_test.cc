// A program treats descriptors as it would with a kernel's device, which has none of its own.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "tests/harness/harness.h"

namespace urxe::test {
namespace {

std::set<int> OpenDescriptors() {
  std::set<int> open;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
    open.insert(std::stoi(entry.path().filename()));
  std::erase_if(open, [](int fd) { return fcntl(fd, F_GETFD) < 0; });
  return open;
}

// `take` is given each descriptor that the program has not been told of.
void ExpectTheDeviceSurvives(const std::function<void(int fd)>& take) {
  Child child([&](Channel& parent) {
    std::set<int> known = OpenDescriptors();
    std::vector<Fd> mine;
    {
      Endpoint server;
      const Region target = server.Register(8);
      parent.Connect(server);
      known.insert({server.device().get()->cmd_fd, server.device().get()->async_fd});
      for (const int fd : OpenDescriptors()) {
        if (!known.contains(fd)) take(fd);
      }
      for (int i = 0; i < 32; ++i) mine.emplace_back(open("/dev/null", O_RDONLY));
      parent.Put<Slice>(target);
      parent.Meet();
      EXPECT_EQ(target.Word(), 1);
      ConnectedPair();
    }
    for (const Fd& fd : mine) EXPECT_GE(fcntl(fd.get(), F_GETFD), 0);
  });
  Endpoint client;
  const Region result = client.Register(8);
  child.Connect(client);

  client.FetchAdd(result, child.Get<Slice>(), 1);

  EXPECT_THAT(client.NextCompletion(), Succeeded());
  child.Meet();
  EXPECT_EQ(child.Wait(), 0);
}

TEST(UnknownDescriptorsTest, MayBeClosed) {
  ExpectTheDeviceSurvives([](int fd) { EXPECT_EQ(close(fd), 0); });
  ExpectTheDeviceSurvives([](int fd) { EXPECT_EQ(close_range(fd, fd, 0), 0); });
  ExpectTheDeviceSurvives([](int fd) { EXPECT_EQ(syscall(SYS_close_range, fd, fd, 0), 0); });
  ExpectTheDeviceSurvives([](int fd) { EXPECT_EQ(syscall(SYS_close, fd), 0); });
}

TEST(UnknownDescriptorsTest, MayBeOverwritten) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const Fd reader(ends[0]);
  const Fd writer(ends[1]);
  ExpectTheDeviceSurvives([&](int fd) {
    EXPECT_EQ(dup2(reader.get(), fd), fd);
    EXPECT_TRUE(std::filesystem::is_fifo("/proc/self/fd/" + std::to_string(fd)));
  });
}

TEST(UnknownDescriptorsTest, StayIfNoNumberIsFree) {
  ExpectTheDeviceSurvives([](int fd) {
    rlimit before{};
    getrlimit(RLIMIT_NOFILE, &before);
    const rlimit few{static_cast<rlim_t>(fd) + 1, before.rlim_max};
    setrlimit(RLIMIT_NOFILE, &few);
    std::vector<Fd> all;
    for (int taken = 0; (taken = dup(STDERR_FILENO)) >= 0;) all.emplace_back(taken);
    EXPECT_EQ(dup2(STDERR_FILENO, fd), -1);
    EXPECT_EQ(errno, EBUSY);
    setrlimit(RLIMIT_NOFILE, &before);
  });
}

TEST(UnknownDescriptorsTest, ClosingFromANumberOnClosesTheProgramsOwn) {
  Child child([](Channel&) {
    const Device device;
    const Pd pd(device);
    const int before = open("/dev/null", O_RDONLY);
    auto [client, server] = ConnectedPair({.pd = pd}, {.pd = pd});
    const int after = open("/dev/null", O_RDONLY);
    const int far = fcntl(after, F_DUPFD, 500);

    closefrom(before);

    for (const int fd : {before, after, far}) EXPECT_EQ(fcntl(fd, F_GETFD), -1);
    client.Post({IBV_WR_RDMA_WRITE});
    EXPECT_THAT(client.NextCompletion(), Succeeded());
  });
  EXPECT_EQ(child.Wait(), 0);
}

TEST(UnknownDescriptorsTest, NeverTakeThePlaceOfAStandardStream) {
  Child child([](Channel&) {
    const Pd pd;
    close(STDIN_FILENO);
    const Pair pair = ConnectedPair({.pd = pd}, {.pd = pd});
    EXPECT_EQ(open("/dev/null", O_RDONLY), STDIN_FILENO);
  });
  EXPECT_EQ(child.Wait(), 0);
}

TEST(VectorTest, ReadvOfAChannelGivesOneEventToEachPart) {
  const Pd pd;
  const Owned<ibv_comp_channel> channel(ibv_create_comp_channel(pd.device().get()));
  const Cq cq(pd.device(), 8, channel.get());
  auto [client, server] = ConnectedPair({.pd = pd, .cq = cq}, {});
  SetNonBlocking(channel->fd);
  for (int i = 0; i < 3; ++i) {
    ASSERT_EQ(ibv_req_notify_cq(cq.get(), 0), 0);
    client.Post({IBV_WR_RDMA_WRITE});
    ASSERT_THAT(client.NextCompletion(), Succeeded());
  }
  std::array<uint64_t, 4> events{};
  const std::array<iovec, 3> parts{{{&events[1], 8}, {&events[2], 8}, {&events[3], 8}}};

  ASSERT_EQ(read(channel->fd, events.data(), 8), 8);
  EXPECT_EQ(readv(channel->fd, parts.data(), parts.size()), 16);

  EXPECT_THAT(events, testing::ElementsAre(events[0], events[0], events[0], 0));
  EXPECT_EQ(readv(channel->fd, parts.data(), 1), -1);
  EXPECT_EQ(errno, EAGAIN);
  EXPECT_EQ(readv(channel->fd, reinterpret_cast<const iovec*>(events[3] + 8), 1), -1);
  EXPECT_EQ(errno, EFAULT);
  EXPECT_EQ(writev(channel->fd, parts.data(), 1), -1);
  EXPECT_EQ(errno, EINVAL);
  ibv_ack_cq_events(cq.get(), 3);
}

}  // namespace
}  // namespace urxe::test
