// FLUSH and ATOMIC_WRITE: the responder's checks and their order, and how the two mix with other
// requests. exchanges.cc and access.cc have the single checks.
#include <atomic>
#include <thread>

#include "tools/conform/cases/common.h"

namespace urxe::conform {
namespace {

constexpr int kGlobalAccess = kReadWrite | IBV_ACCESS_FLUSH_GLOBAL;
constexpr uint64_t kWord = 0x1122'3344'5566'7788;

CASE(OperationsTest, OperationsThatWereNotAskedForAreNull, "rdma-core: set_qp_send_ops",
     "An operation that send_ops_flags did not ask for is null in the ibv_qp_ex.") {
  const Pd pd;
  const Cq cq(pd.device(), 1);

  const Owned<ibv_qp> qp(CreateQpWith(pd, cq, /*operations=*/0));

  ASSERT_NE(qp, nullptr);
  ASSERT_NE(ibv_qp_to_qp_ex(qp.get()), nullptr);
  // Before rdma-core 44 the struct ends before it, and a flag follows.
  const auto atomic_write = reinterpret_cast<uintptr_t>(ibv_qp_to_qp_ex(qp.get())->wr_atomic_write);
  EXPECT_THAT(atomic_write, testing::AnyOf(0, 2));
}

CASE(
    FlushTest, NeedsOnlyTheFlagsOfItsPlacements, "Linux: check_rkey",
    "A FLUSH needs the flag of each of its placements, and neither REMOTE_READ nor REMOTE_WRITE.") {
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

CASE(FlushTest, TheQpNeedsTheFlagOfEveryPlacement, "Linux: check_qp_attr_access",
     "A FLUSH of both placements needs both flags on the QP.") {
  for (const int access : {IBV_ACCESS_FLUSH_GLOBAL, IBV_ACCESS_FLUSH_PERSISTENT}) {
    auto [client, server] = ConnectedPair({}, {.access = kRemoteAccess | access});
    const Region target = server.Register(kPage, kReadWrite | kFlushAccess);

    client.Flush(target, IBV_FLUSH_GLOBAL | IBV_FLUSH_PERSISTENT);

    EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_INV_REQ_ERR));
    EXPECT_TRUE(server.Reaches(IBV_QPS_ERR));
  }
}

CASE(FlushTest, TheQpIsCheckedBeforeTheKey, "Linux: rxe_receiver",
     "The access flags of the QP are checked before the rkey.") {
  auto [client, server] = ConnectedPair({}, {.access = kRemoteAccess});
  const Region target = server.Register(kPage, kGlobalAccess);

  client.Flush(target.WithBadKey(), IBV_FLUSH_GLOBAL);

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_INV_REQ_ERR));
}

CASE(FlushTest, AWholeMrFlushStillNeedsAnMrOfTheSamePd, "Linux: check_rkey",
     "A FLUSH of a whole MR needs an MR of the QP's PD.") {
  auto [client, server] = ConnectedPair();
  const Region target(Pd(server.device()), Mapping(kPage), kGlobalAccess);

  client.Flush(target, IBV_FLUSH_GLOBAL, IBV_FLUSH_MR);

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
}

CASE(FlushTest, TheRangeMayReachTheLastByteAndNoFurther, "Linux: check_rkey",
     "The range of a FLUSH must be inside the MR.") {
  auto [client, server] = ConnectedPair();
  const Region target(server.pd(), Mapping(kMiB), kGlobalAccess, 0x5000);

  client.Flush(target.Part(1, kMiB - 1), IBV_FLUSH_GLOBAL);
  client.Flush(target.Part(1, kMiB), IBV_FLUSH_GLOBAL);

  EXPECT_THAT(client.NextCompletion(), Succeeded(IBV_WC_FLUSH, kMiB - 1));
  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
}

CASE(FlushTest, TakesOnePsnWhateverItsLength, "Linux: process_flush",
     "A FLUSH is one packet with one PSN, whatever its length.") {
  auto [client, server] = ConnectedPair({.first_psn = 0xffffff, .retry_count = 0});
  const Region target = server.Register(kMiB, kGlobalAccess);

  client.Flush(target, IBV_FLUSH_GLOBAL);
  client.Post({IBV_WR_RDMA_WRITE});

  EXPECT_THAT(client.NextCompletion(), Succeeded(IBV_WC_FLUSH, kMiB));
  EXPECT_THAT(client.NextCompletion(), Succeeded(IBV_WC_RDMA_WRITE));
}

// As a replicated log does: the record, a flush, the tail pointer, a flush.
CASE(FlushTest, CommitsAppendsWithBothApisOnOneQp, "ibv_wr_post(3)",
     "ibv_post_send and ibv_wr_* may alternate on a QP, and their requests keep their order.") {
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

CASE(FlushTest, ARefusalStopsTheCommitBehindIt, "IBTA: the error state",
     "An ATOMIC_WRITE behind a refused FLUSH is not carried out.") {
  auto [client, server] = ConnectedPair();
  const Region target = server.Register(kPage);

  client.PostAll({{.opcode = IBV_WR_FLUSH, .remote = target, .id = 1},
                  {.opcode = IBV_WR_ATOMIC_WRITE, .remote = target, .id = 2, .operand = kWord}});

  EXPECT_THAT(client.NextCompletion(), Completes(1, IBV_WC_REM_ACCESS_ERR));
  EXPECT_THAT(client.NextCompletion(), Completes(2, IBV_WC_WR_FLUSH_ERR));
  EXPECT_TRUE(target.IsZero());
}

CASE(AtomicWriteTest, StoresEightBytesFromAQpWithoutSges, "rdma-core: wr_atomic_write",
     "An ATOMIC_WRITE carries its 8 bytes itself, and stores them unswapped.") {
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

CASE(AtomicWriteTest, NeedsOnlyRemoteWrite, "Linux: check_rkey",
     "An ATOMIC_WRITE needs REMOTE_WRITE, and not REMOTE_ATOMIC.") {
  auto [client, server] = ConnectedPair({.access = IBV_ACCESS_REMOTE_WRITE});
  const Region target = server.Register(8, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);

  client.AtomicWrite(target, kWord);

  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_EQ(target.Word(), kWord);
}

CASE(AtomicWriteTest, TheRespondersBudgetIsCheckedBeforeTheKey, "Linux: check_resource",
     "A responder whose max_dest_rd_atomic is 0 refuses an ATOMIC_WRITE, whatever its rkey.") {
  auto [client, server] = ConnectedPair({}, {.max_dest_rd_atomic = 0});
  const Region target = server.Register(8);

  client.AtomicWrite(target.WithBadKey(), kWord);

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_INV_REQ_ERR));
  EXPECT_TRUE(server.Reaches(IBV_QPS_ERR));
}

CASE(AtomicWriteTest, TheRangeIsCheckedBeforeTheAlignment, "Linux: check_rkey",
     "An ATOMIC_WRITE that is both outside the MR and misaligned gives REM_ACCESS_ERR.") {
  auto [client, server] = ConnectedPair();
  const Region target = server.Register(8);

  client.AtomicWrite(target.Part(4, 8), kWord);

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
  EXPECT_TRUE(target.Part(0, 16).IsZero());
}

CASE(AtomicWriteTest, NeedsAnMrOfTheSamePd, "Linux: lookup_mr",
     "An ATOMIC_WRITE needs an MR of the QP's PD.") {
  auto [client, server] = ConnectedPair();
  const Region target(Pd(server.device()), Mapping(8));

  client.AtomicWrite(target, kWord);

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
  EXPECT_TRUE(target.IsZero());
}

CASE(AtomicWriteTest, AReaderNeverSeesATornValue, "Linux: rxe_mr_do_atomic_write",
     "The 8 bytes of an ATOMIC_WRITE land in one store.") {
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
}  // namespace urxe::conform
