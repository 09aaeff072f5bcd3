// FLUSH and ATOMIC_WRITE: the responder's checks and their order, and how the two mix with other
// requests. edge_cases_test.cc has the single checks.
#include <atomic>
#include <thread>

#include "tests/support/harness.h"

namespace urxe::test {
namespace {

constexpr int kGlobalAccess = kReadWrite | IBV_ACCESS_FLUSH_GLOBAL;
constexpr uint64_t kWord = 0x1122'3344'5566'7788;

class FlushTest : public testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_FLUSH(); }
};

TEST(CapabilityTest, OperationsThatWereNotAskedForAreNull) {
  const Pd pd;
  const Cq cq(pd.device(), 1);

  const Owned<ibv_qp> qp(CreateQpWith(pd, cq, /*operations=*/0));

  ASSERT_NE(qp, nullptr);
  ASSERT_NE(ibv_qp_to_qp_ex(qp.get()), nullptr);
  EXPECT_EQ(ibv_qp_to_qp_ex(qp.get())->wr_atomic_write, nullptr);
}

TEST_F(FlushTest, NeedsOnlyTheFlagsOfItsPlacements) {
  const struct {
    uint8_t placement;
    int access;
  } cases[] = {{IBV_FLUSH_GLOBAL, IBV_ACCESS_FLUSH_GLOBAL},
               {IBV_FLUSH_PERSISTENT, IBV_ACCESS_FLUSH_PERSISTENT},
               {IBV_FLUSH_GLOBAL | IBV_FLUSH_PERSISTENT, kFlushAccess}};
  for (const auto& row : cases) {
    for (const uint8_t level : {IBV_FLUSH_RANGE, IBV_FLUSH_MR}) {
      auto [client, server] = ConnectedPair({.access = 0}, {.access = row.access});
      const Region target = server.Register(kPage, row.access);

      client.Flush(target, row.placement, level);

      EXPECT_THAT(client.NextCompletion(), Succeeded(IBV_WC_FLUSH, kPage));
    }
  }
}

TEST_F(FlushTest, TheQpNeedsTheFlagOfEveryPlacement) {
  for (const int access : {IBV_ACCESS_FLUSH_GLOBAL, IBV_ACCESS_FLUSH_PERSISTENT}) {
    auto [client, server] = ConnectedPair({}, {.access = kRemoteAccess | access});
    const Region target = server.Register(kPage, kReadWrite | kFlushAccess);

    client.Flush(target, IBV_FLUSH_GLOBAL | IBV_FLUSH_PERSISTENT);

    EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_INV_REQ_ERR));
    EXPECT_TRUE(server.Reaches(IBV_QPS_ERR));
  }
}

TEST_F(FlushTest, TheQpIsCheckedBeforeTheKey) {
  auto [client, server] = ConnectedPair({}, {.access = kRemoteAccess});
  const Region target = server.Register(kPage, kGlobalAccess);

  client.Flush(target.WithBadKey(), IBV_FLUSH_GLOBAL);

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_INV_REQ_ERR));
}

TEST_F(FlushTest, AWholeMrFlushStillNeedsAnMrOfTheSamePd) {
  auto [client, server] = ConnectedPair();
  const Region target(Pd(server.device()), Mapping(kPage), kGlobalAccess);

  client.Flush(target, IBV_FLUSH_GLOBAL, IBV_FLUSH_MR);

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
}

TEST_F(FlushTest, TheRangeMayReachTheLastByteAndNoFurther) {
  auto [client, server] = ConnectedPair();
  const Region target(server.pd(), Mapping(kMiB), kGlobalAccess, 0x5000);

  client.Flush(target.Part(1, kMiB - 1), IBV_FLUSH_GLOBAL);
  client.Flush(target.Part(1, kMiB), IBV_FLUSH_GLOBAL);

  EXPECT_THAT(client.NextCompletion(), Succeeded(IBV_WC_FLUSH, kMiB - 1));
  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
}

TEST_F(FlushTest, TakesOnePsnWhateverItsLength) {
  auto [client, server] = ConnectedPair({.first_psn = 0xffffff, .retry_count = 0});
  const Region target = server.Register(kMiB, kGlobalAccess);

  client.Flush(target, IBV_FLUSH_GLOBAL);
  client.Post({IBV_WR_RDMA_WRITE});

  EXPECT_THAT(client.NextCompletion(), Succeeded(IBV_WC_FLUSH, kMiB));
  EXPECT_THAT(client.NextCompletion(), Succeeded(IBV_WC_RDMA_WRITE));
}

TEST_F(FlushTest, NeedsAReadBudgetAtTheRequester) {
  auto [client, server] = ConnectedPair({.max_rd_atomic = 0}, {});
  const Region target = server.Register(kPage, kGlobalAccess);

  client.Flush(target, IBV_FLUSH_GLOBAL);

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_LOC_QP_OP_ERR));
}

// As a replicated log does: the record, a flush, the tail pointer, a flush.
TEST_F(FlushTest, CommitsAppendsWithBothApisOnOneQp) {
  constexpr size_t kRecord = 3000;
  constexpr uint64_t kRecords = 15;
  auto [client, server] = ConnectedPair({.max_rd_atomic = 1, .max_dest_rd_atomic = 1});
  const Region source = client.RegisterFilled(kRecords * kRecord);
  const Region log = server.Register(kRecords * kRecord, kGlobalAccess);
  const Region tail = server.Register(8, kGlobalAccess);

  for (uint64_t i = 0; i < kRecords; ++i) {
    const Slice record = log.Part(i * kRecord, kRecord);
    client.Post({IBV_WR_RDMA_WRITE, {source.Part(i * kRecord, kRecord)}, record, 0, /*flags=*/0});
    client.PostAll({{.opcode = IBV_WR_FLUSH, .remote = record, .flags = 0},
                    {.opcode = IBV_WR_ATOMIC_WRITE, .remote = tail, .flags = 0, .operand = i + 1},
                    {.opcode = IBV_WR_FLUSH, .remote = tail, .id = i}});
  }

  for (uint64_t i = 0; i < kRecords; ++i) {
    ASSERT_THAT(client.NextCompletion(), Completes(i));
    EXPECT_TRUE(SameBytes(log.Part(i * kRecord, kRecord), source.Part(i * kRecord, kRecord)));
    EXPECT_GT(tail.Word(), i);
  }
}

TEST_F(FlushTest, ARefusalStopsTheCommitBehindIt) {
  auto [client, server] = ConnectedPair();
  const Region target = server.Register(kPage);

  client.PostAll({{.opcode = IBV_WR_FLUSH, .remote = target, .id = 1},
                  {.opcode = IBV_WR_ATOMIC_WRITE, .remote = target, .id = 2, .operand = kWord}});

  EXPECT_THAT(client.NextCompletion(), Completes(1, IBV_WC_REM_ACCESS_ERR));
  EXPECT_THAT(client.NextCompletion(), Completes(2, IBV_WC_WR_FLUSH_ERR));
  EXPECT_TRUE(target.IsZero());
}

TEST(AtomicWriteTest, StoresEightBytesFromAQpWithoutSges) {
  auto [client, server] = ConnectedPair({.capacity = {.max_send_wr = 4}});
  const Region target = server.Register(32);

  client.AtomicWrite(target.Part(8, 8), kWord);
  client.AtomicWrite(target.Part(24, 8), ~kWord);

  EXPECT_THAT(client.NextCompletion(), Succeeded(IBV_WC_ATOMIC_WRITE, 8));
  EXPECT_THAT(client.NextCompletion(), Succeeded(IBV_WC_ATOMIC_WRITE, 8));
  EXPECT_EQ(target.Word(1), kWord);
  EXPECT_EQ(target.Word(3), ~kWord);
  EXPECT_EQ(target.Word(0) | target.Word(2), 0);
}

TEST(AtomicWriteTest, NeedsOnlyRemoteWrite) {
  auto [client, server] = ConnectedPair({.access = IBV_ACCESS_REMOTE_WRITE});
  const Region target = server.Register(8, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);

  client.AtomicWrite(target, kWord);

  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_EQ(target.Word(), kWord);
}

TEST(AtomicWriteTest, NeedsAReadBudgetAtTheRequester) {
  auto [client, server] = ConnectedPair({.max_rd_atomic = 0}, {});
  const Region target = server.Register(8);

  client.AtomicWrite(target, kWord);

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_LOC_QP_OP_ERR));
}

TEST(AtomicWriteTest, TheRespondersBudgetIsCheckedBeforeTheKey) {
  auto [client, server] = ConnectedPair({}, {.max_dest_rd_atomic = 0});
  const Region target = server.Register(8);

  client.AtomicWrite(target.WithBadKey(), kWord);

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_INV_REQ_ERR));
  EXPECT_TRUE(server.Reaches(IBV_QPS_ERR));
}

TEST(AtomicWriteTest, TheRangeIsCheckedBeforeTheAlignment) {
  auto [client, server] = ConnectedPair();
  const Region target = server.Register(8);

  client.AtomicWrite(target.Part(4, 8), kWord);

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
  EXPECT_TRUE(target.Part(0, 16).IsZero());
}

TEST(AtomicWriteTest, NeedsAnMrOfTheSamePd) {
  auto [client, server] = ConnectedPair();
  const Region target(Pd(server.device()), Mapping(8));

  client.AtomicWrite(target, kWord);

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
  EXPECT_TRUE(target.IsZero());
}

TEST(AtomicWriteTest, AReaderNeverSeesATornValue) {
  auto [client, server] = ConnectedPair();
  const Region target = server.Register(8);
  target.SetWord(kWord);
  const std::jthread reader([&](const std::stop_token& stop) {
    const std::atomic_ref<uint64_t> word(*reinterpret_cast<uint64_t*>(target.data));
    while (!stop.stop_requested()) {
      const uint64_t seen = word.load();
      ASSERT_TRUE(seen == kWord || seen == ~kWord) << seen;
    }
  });

  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 50; ++i) client.AtomicWrite(target, i % 2 == 0 ? ~kWord : kWord);
    for (int i = 0; i < 50; ++i) ASSERT_THAT(client.NextCompletion(), Succeeded());
  }
}

}  // namespace
}  // namespace urxe::test
