// The largest message that there is. It takes 2 GiB of memory.
#include <sys/mman.h>
#include <sys/resource.h>

#include <cstring>
#include <utility>

#include "tests/harness/harness.h"

namespace urxe::test {
namespace {

constexpr size_t kLargest = 2 * kGiB;

size_t PeakResidentBytes() {
  rusage usage{};
  Check(getrusage(RUSAGE_SELF, &usage) == 0, "getrusage");
  return usage.ru_maxrss * size_t{1024};
}

class HugeTest : public testing::Test {
 protected:
  // The destination and the source's marks: the device holds no copy.
  void TearDown() override { EXPECT_LT(PeakResidentBytes(), kLargest + 64 * kMiB); }

  // Untouched pages cost nothing, so the message is zero but for a mark in each megabyte.
  static Region Message(const Endpoint& endpoint) {
    Mapping mapping(kLargest);
    madvise(mapping.data(), kLargest, MADV_NOHUGEPAGE);
    Region message(endpoint.pd(), std::move(mapping), IBV_ACCESS_REMOTE_READ);
    for (size_t i = 0; i < kLargest / kMiB; ++i) message.Part(i * kMiB + i, 16).Fill(i);
    message.Part(kLargest - 16, 16).Fill();
    return message;
  }

  static Region Destination(const Endpoint& endpoint) {
    Mapping mapping(kLargest);
    madvise(mapping.data(), kLargest, MADV_HUGEPAGE);  // Only for speed.
    memset(mapping.data(), 0xff, kLargest);
    return {endpoint.pd(), std::move(mapping)};
  }

  Pair pair_ = ConnectedPair({.mtu = Device().Port().active_mtu});
  Endpoint& client_ = pair_.client;
  Endpoint& server_ = pair_.server;
};

TEST_F(HugeTest, Write) {
  const Region source = Message(client_);
  const Region target = Destination(server_);

  client_.Write(source, target);

  EXPECT_THAT(client_.NextCompletion(), Succeeded(IBV_WC_RDMA_WRITE));
  EXPECT_TRUE(SameBytes(target, source));
}

TEST_F(HugeTest, Read) {
  const Region source = Message(server_);
  const Region target = Destination(client_);

  client_.Read(target, source);

  EXPECT_THAT(client_.NextCompletion(), Succeeded(IBV_WC_RDMA_READ, kLargest));
  EXPECT_TRUE(SameBytes(target, source));
}

TEST_F(HugeTest, Send) {
  const Region source = Message(client_);
  const Region target = Destination(server_);
  server_.Receive(target);

  client_.Send(source);

  EXPECT_THAT(server_.NextCompletion(), Succeeded(IBV_WC_RECV, kLargest));
  EXPECT_THAT(client_.NextCompletion(), Succeeded(IBV_WC_SEND));
  EXPECT_TRUE(SameBytes(target, source));
}

TEST_F(HugeTest, OneByteMoreIsTooLong) {
  const Region source = client_.Register(kGiB, 0);
  ASSERT_EQ(client_.device().Port().max_msg_sz, kLargest);

  client_.Post({IBV_WR_SEND, {source, source, source.Part(0, 1)}});

  EXPECT_THAT(client_.NextCompletion(), HasStatus(IBV_WC_LOC_LEN_ERR));
}

}  // namespace
}  // namespace urxe::test
