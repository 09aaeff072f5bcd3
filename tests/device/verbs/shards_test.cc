// A process with several CQs has several engines, which a program must not notice.
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <set>
#include <thread>
#include <vector>

#include "tests/harness/harness.h"

namespace urxe::test {
namespace {

TEST(ShardsTest, QpsOfDifferentCqsTakeEachReceiveOfAnSrqOnce) {
  constexpr uint32_t kEach = 200;
  const Pd pd((Device()));
  std::vector<Pair> earlier;
  std::vector<Pair> pairs;
  const Srq srq(pd, 3 * kEach);
  while (pairs.size() < 3) {
    // The CQ has its shard before it meets the SRQ.
    const Cq& cq = earlier.emplace_back(ConnectedPair({}, {.pd = pd})).server.cq();
    pairs.push_back(ConnectedPair({}, {.cq = cq, .srq = srq}));
  }
  for (uint32_t id = 0; id < 3 * kEach; ++id) ASSERT_EQ(pairs.front().server.TryReceive({}, id), 0);

  std::array<std::set<uint64_t>, 3> taken;
  {
    std::vector<std::jthread> threads;
    threads.reserve(pairs.size());
    for (Pair& pair : pairs) {
      threads.emplace_back([&, &ids = taken.at(threads.size())] {
        for (uint32_t i = 0; i < kEach; ++i) {
          pair.client.Post({IBV_WR_SEND});
          ids.insert(pair.server.NextCompletion().wr_id);
          ASSERT_THAT(pair.client.NextCompletion(), Succeeded());
        }
      });
    }
  }

  for (auto& ids : taken) taken[0].insert(ids.begin(), ids.end());
  EXPECT_EQ(taken[0].size(), 3 * kEach);
}

TEST(ShardsTest, AFurtherCqWorksWithoutASpareDescriptor) {
  Child child([](Channel&) {
    const Pd pd((Device()));
    const Endpoint first({.pd = pd});
    const rlim_t lowest_free = Fd(dup(STDERR_FILENO)).get();
    const rlimit no_more{lowest_free, lowest_free};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &no_more), 0);

    Pair pair = ConnectedPair({.pd = pd});

    pair.client.Post({IBV_WR_RDMA_WRITE});
    EXPECT_THAT(pair.client.NextCompletion(), Succeeded());
  });
  EXPECT_EQ(child.Wait(), 0);
}

}  // namespace
}  // namespace urxe::test
