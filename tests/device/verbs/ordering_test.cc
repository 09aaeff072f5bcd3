// What programs see under `--fault ordering`.

#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <functional>

#include "tests/harness/harness.h"

namespace urxe::test {
namespace {

constexpr int kRelaxed = kReadWrite | IBV_ACCESS_RELAXED_ORDERING;
constexpr int kUnordered = kReadWrite | URXEDV_ACCESS_UNORDERED;
constexpr size_t kSize = 3000;
// Enough to get past a QP's first holds, which are all alike.
constexpr int kRounds = 40;

void Set(const Slice& slice, int value) { std::memset(slice.data, value, slice.size); }

bool IsAll(const Slice& slice, int value) {
  return std::all_of(slice.data, slice.data + slice.size, [&](int byte) { return byte == value; });
}

Slice LastByte(const Slice& slice) { return slice.Part(slice.size - 1, 1); }

void SpinUntil(const Slice& byte, int value) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  while (std::atomic_ref(*byte.data).load() != value)
    ASSERT_LT(std::chrono::steady_clock::now(), deadline) << "the byte never came";
}

// Whether the data was not all there yet, when its last byte or its flag was.
bool SpinnerIsMisled(const Slice& data, const Slice& flag, int value) {
  SpinUntil(flag, value);
  return !IsAll(data, value);
}

// In how many rounds, which are numbered from 1, it is so.
int CountRounds(const std::function<bool(int)>& round) {
  int count = 0;
  for (int i = 1; i <= kRounds && !testing::Test::HasFailure(); ++i) count += round(i) ? 1 : 0;
  return count;
}

class OrderingTest : public testing::Test {
 protected:
  explicit OrderingTest(const Options& options = {}) : pair_(ConnectedPair(options)) {}

  void Complete(int count = 1) {
    for (int i = 0; i < count; ++i) EXPECT_THAT(client_.NextCompletion(), Succeeded());
  }

  int MisledByLastByte(const Slice& target) {
    const Region source = client_.Register(target.size);
    return CountRounds([&](int round) {
      Set(source, round);
      client_.Write(source, target);
      const bool misled = SpinnerIsMisled(target, LastByte(target), round);
      Complete();
      EXPECT_TRUE(IsAll(target, round));
      return misled;
    });
  }

  // The data is written, and then the flag by `second`.
  int MisledByFlag(const Slice& data, const Slice& flag, Request second) {
    second.remote = flag;
    if (second.opcode == IBV_WR_RDMA_WRITE) second.local = {source_.Part(0, flag.size)};
    return CountRounds([&](int round) {
      Set(source_, round);
      second.operand = source_.Word();
      client_.PostAll({{IBV_WR_RDMA_WRITE, {source_.Part(0, data.size)}, data}, second});
      const bool misled = SpinnerIsMisled(data, LastByte(flag), round);
      Complete(2);
      return misled;
    });
  }

  int StaleReadsAfterWrite(const Slice& target, unsigned flags = 0) {
    return CountRounds([&](int round) {
      Set(source_, round);
      client_.PostAll({{IBV_WR_RDMA_WRITE, {source_}, target},
                       {IBV_WR_RDMA_READ, {result_}, target, 0, IBV_SEND_SIGNALED | flags}});
      Complete(2);
      EXPECT_TRUE(IsAll(target, round));
      return !IsAll(result_, round);
    });
  }

  int ReadsPassedByWrite(const Slice& target, unsigned flags = 0) {
    return CountRounds([&](int round) {
      Set(source_, round);
      client_.PostAll({{IBV_WR_RDMA_READ, {result_}, target},
                       {IBV_WR_RDMA_WRITE, {source_}, target, 0, IBV_SEND_SIGNALED | flags}});
      Complete(2);
      return !IsAll(result_, round - 1);
    });
  }

  // Returns once its last byte has landed.
  void StartWrite(const Slice& target) {
    Set(source_, 1);
    client_.Write(source_, target);
    SpinUntil(LastByte(target), 1);
  }

  Pair pair_;
  Endpoint& client_ = pair_.client;
  Endpoint& server_ = pair_.server;
  Region source_ = client_.Register(kSize);
  Region result_ = client_.Register(kSize);
  Region relaxed_ = server_.Register(kSize, kRelaxed);
  Region unordered_ = server_.Register(kSize, kUnordered);
  Region ordinary_ = server_.Register(kSize);
};

TEST_F(OrderingTest, LastByteOfARelaxedWriteComesEarly) {
  EXPECT_GT(MisledByLastByte(relaxed_), 0);
}

TEST_F(OrderingTest, LastByteOfALongUnorderedWriteComesEarly) {
  EXPECT_GT(MisledByLastByte(server_.Register(kMiB / 2, kUnordered)), 0);
}

TEST_F(OrderingTest, AFlagInAPacketOfItsOwnPassesTheFirstMessagesHeader) {
  const Region source = client_.Register(kPage + 8);
  const Region target = server_.Register(source.size, kRelaxed);
  int misled = 0;

  // All the holds of these are long.
  for (int round = 1; round <= 8; ++round) {
    Set(source, round);
    client_.Write(source, target);
    misled += SpinnerIsMisled(target.Part(0, 8), LastByte(target), round) ? 1 : 0;
    Complete();
  }

  EXPECT_GT(misled, 0);
}

TEST_F(OrderingTest, LastByteOfAnOrdinaryWriteComesLast) {
  EXPECT_EQ(MisledByLastByte(ordinary_), 0);
}

TEST_F(OrderingTest, AnAlignedWordIsNeverTorn) {
  EXPECT_EQ(MisledByLastByte(relaxed_.Part(8, 8)), 0);
}

TEST_F(OrderingTest, WindowIsAsRelaxedAsItsRegion) {
  for (const int access : {kRelaxed, kReadWrite}) {
    const Region region = server_.Register(kSize, access | IBV_ACCESS_MW_BIND);
    const Owned<ibv_mw> window(CheckCreated(ibv_alloc_mw(server_.pd().get(), IBV_MW_TYPE_2), "mw"));
    Slice shown = region;
    shown.rkey = ibv_inc_rkey(window->rkey);
    server_.Post({.opcode = IBV_WR_BIND_MW,
                  .remote = shown,
                  .window = window.get(),
                  .binding = {region.mr(), region.address, kSize, IBV_ACCESS_REMOTE_WRITE}});
    ASSERT_THAT(server_.NextCompletion(), Succeeded());

    EXPECT_EQ(MisledByLastByte(shown) > 0, access == kRelaxed);
  }
}

TEST_F(OrderingTest, FlagPassesTheDataBeforeIt) {
  EXPECT_GT(MisledByFlag(relaxed_.Part(0, 8), relaxed_.Part(8, 8), {IBV_WR_RDMA_WRITE}), 0);
}

TEST_F(OrderingTest, FlagInAnOrdinaryRegionDoesNot) {
  EXPECT_EQ(MisledByFlag(relaxed_, ordinary_.Part(0, 8), {IBV_WR_RDMA_WRITE}), 0);
}

TEST_F(OrderingTest, FencedFlagDoesNot) {
  EXPECT_EQ(
      MisledByFlag(unordered_.Part(8, 2000), unordered_.Part(0, 8),
                   {.opcode = IBV_WR_RDMA_WRITE, .flags = IBV_SEND_SIGNALED | IBV_SEND_FENCE}),
      0);
}

TEST_F(OrderingTest, AtomicWriteDoesNot) {
  EXPECT_EQ(MisledByFlag(unordered_.Part(8, 2000), unordered_.Part(0, 8), {IBV_WR_ATOMIC_WRITE}),
            0);
}

TEST_F(OrderingTest, FlagAfterAFlushDoesNot) {
  SKIP_WITHOUT_FLUSH();
  const Region target = server_.Register(kSize + 8, kUnordered | kFlushAccess);
  const Slice data = target.Part(0, kSize);
  const Slice flag = target.Part(kSize, 8);

  EXPECT_EQ(CountRounds([&](int round) {
              Set(source_, round);
              client_.Write(source_, data);
              client_.Flush(data, IBV_FLUSH_GLOBAL);
              client_.Write(source_.Part(0, 8), flag);
              const bool misled = SpinnerIsMisled(data, LastByte(flag), round);
              Complete(3);
              return misled;
            }),
            0);
}

TEST_F(OrderingTest, AtomicSeesTheWriteBeforeIt) {
  EXPECT_EQ(CountRounds([&](int round) {
              Set(source_, round);
              client_.Write(source_, unordered_);
              client_.FetchAdd(result_.Part(0, 8), unordered_.Part(0, 8), 1);
              Complete(2);
              return result_.Word() != source_.Word() || unordered_.Word() != source_.Word() + 1;
            }),
            0);
}

TEST_F(OrderingTest, ReadPassesAnUnorderedWrite) { EXPECT_GT(StaleReadsAfterWrite(unordered_), 0); }

TEST_F(OrderingTest, ReadPassesNoOtherWrite) {
  EXPECT_EQ(StaleReadsAfterWrite(relaxed_), 0);
  EXPECT_EQ(StaleReadsAfterWrite(ordinary_), 0);
  EXPECT_EQ(StaleReadsAfterWrite(unordered_, IBV_SEND_FENCE), 0);
}

TEST_F(OrderingTest, WritePassesAnUnorderedRead) { EXPECT_GT(ReadsPassedByWrite(unordered_), 0); }

TEST_F(OrderingTest, WritePassesNoOtherRead) {
  EXPECT_EQ(ReadsPassedByWrite(relaxed_), 0);
  EXPECT_EQ(ReadsPassedByWrite(ordinary_), 0);
  EXPECT_EQ(ReadsPassedByWrite(unordered_, IBV_SEND_FENCE), 0);
}

TEST_F(OrderingTest, LastByteOfAReadComesEarlyButNotItsCompletion) {
  const Region destination = client_.Register(kSize, kRelaxed);

  EXPECT_GT(CountRounds([&](int round) {
              Set(ordinary_, round);
              client_.Read(destination, ordinary_);
              const bool misled = SpinnerIsMisled(destination, LastByte(destination), round);
              Complete();
              EXPECT_TRUE(IsAll(destination, round));
              return misled;
            }),
            0);
}

TEST_F(OrderingTest, FencedWriteSendsWhatWasRead) {
  const Region staging = client_.Register(kSize, kRelaxed);

  EXPECT_EQ(
      CountRounds([&](int round) {
        Set(relaxed_, round);
        client_.PostAll(
            {{IBV_WR_RDMA_READ, {staging}, relaxed_},
             {IBV_WR_RDMA_WRITE, {staging}, ordinary_, 0, IBV_SEND_SIGNALED | IBV_SEND_FENCE}});
        Complete(2);
        return !IsAll(ordinary_, round);
      }),
      0);
}

TEST_F(OrderingTest, NothingLandsAfterDeregistration) {
  StartWrite(relaxed_);

  relaxed_.Deregister();

  EXPECT_TRUE(IsAll(relaxed_, 1));
  Set(relaxed_, 2);
  Complete();
  EXPECT_TRUE(IsAll(relaxed_, 2));
}

TEST_F(OrderingTest, WhatIsHeldLandsWhenTheQpFails) {
  StartWrite(relaxed_);
  server_.MoveTo(IBV_QPS_ERR);

  EXPECT_TRUE(IsAll(relaxed_, 1));
  Complete();
}

TEST_F(OrderingTest, WhatIsHeldLandsWhenTheQpIsDestroyed) {
  StartWrite(relaxed_);
  std::exchange(server_, Endpoint());

  EXPECT_TRUE(IsAll(relaxed_, 1));
  Complete();
}

TEST_F(OrderingTest, WriteBeforeARefusedOneIsWhole) {
  Set(source_, 1);
  client_.PostAll({{IBV_WR_RDMA_WRITE, {source_}, relaxed_},
                   {IBV_WR_RDMA_WRITE, {source_}, relaxed_.WithBadKey()}});

  Complete();
  EXPECT_TRUE(IsAll(relaxed_, 1));
  EXPECT_THAT(client_.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
}

TEST_F(OrderingTest, WriteToMemoryThatHasGoneStillFails) {
  const Fd file = TemporaryFile(kSize);
  const Region truncated(server_.pd(), Mapping(file, kSize), kRelaxed);
  ASSERT_EQ(ftruncate(file.get(), 0), 0);
  client_.Write(source_.Part(0, 8), truncated);

  EXPECT_THAT(client_.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
}

TEST_F(OrderingTest, ForkedChildLandsNothing) {
  Region shared(server_.pd(), Mapping(TemporaryFile(kSize), kSize), kRelaxed);
  StartWrite(shared);
  Child child([&](Channel& parent) {
    parent.Meet();
    shared.Deregister();
  });
  Complete();
  Set(shared, 2);

  child.Meet();

  EXPECT_EQ(child.Wait(), 0);
  EXPECT_TRUE(IsAll(shared, 2));
}

class ReceiveTest : public OrderingTest, public testing::WithParamInterface<ibv_qp_type> {
 protected:
  ReceiveTest() : OrderingTest({.type = GetParam()}) {}
};

TEST_P(ReceiveTest, LastByteComesEarlyButNotTheCompletion) {
  const Slice message = source_.Part(0, 1000);
  const Slice data = relaxed_.Part(GetParam() == IBV_QPT_UD ? kGrh : 0, message.size);

  EXPECT_GT(CountRounds([&](int round) {
              Set(source_, round);
              server_.Receive(relaxed_);
              client_.Send(message);
              const bool misled = SpinnerIsMisled(data, LastByte(data), round);
              EXPECT_THAT(server_.NextCompletion(), Succeeded());
              EXPECT_TRUE(IsAll(data, round));
              Complete();
              return misled;
            }),
            0);
}

TEST_P(ReceiveTest, CompletionVouchesForTheWritesBeforeIt) {
  SKIP_IF(GetParam() == IBV_QPT_UD, "UD has no WRITE");

  EXPECT_EQ(CountRounds([&](int round) {
              Set(source_, round);
              server_.Receive(ordinary_);
              client_.PostAll({{IBV_WR_RDMA_WRITE, {source_}, unordered_},
                               {IBV_WR_RDMA_WRITE_WITH_IMM, {source_}, relaxed_}});
              EXPECT_THAT(server_.NextCompletion(), Succeeded());
              const bool whole = IsAll(unordered_, round) && IsAll(relaxed_, round);
              Complete(2);
              return !whole;
            }),
            0);
}

TEST_P(ReceiveTest, HeldCompletionPrecedesTheFlushedOnes) {
  server_.Receive(relaxed_, 1);
  server_.Receive(relaxed_, 2);
  Set(source_, 1);
  client_.Send(source_.Part(0, 64));
  SpinUntil(relaxed_.Part(GetParam() == IBV_QPT_UD ? kGrh + 63 : 63, 1), 1);

  server_.MoveTo(IBV_QPS_ERR);

  EXPECT_THAT(server_.NextCompletion(), Completes(1));
  EXPECT_THAT(server_.NextCompletion(), Completes(2, IBV_WC_WR_FLUSH_ERR));
}

INSTANTIATE_TEST_SUITE_P(, ReceiveTest, testing::Values(IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD),
                         TypeName);

void StayOnThisCpu() {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  Check(sched_setaffinity(0, sizeof(one), &one) == 0, "sched_setaffinity");
}

TEST(ProcessesTest, SpinnerIsCaughtOnOneCpuWithinItsFirstMessages) {
  constexpr int kMessages = 8;
  const auto both_sides = [&] {
    StayOnThisCpu();
    Child writer([&](Channel& parent) {
      Endpoint client;
      const Region source = client.Register(kSize);
      parent.Connect(client);
      const auto target = parent.Get<Slice>();
      for (int round = 1; round <= kMessages; ++round) {
        Set(source, round);
        client.Write(source, target);
        EXPECT_THAT(client.NextCompletion(), Succeeded());
        parent.Meet();
      }
    });
    Endpoint server;
    const Region target = server.Register(kSize, kRelaxed);
    writer.Connect(server);
    writer.Put<Slice>(target);
    bool misled = false;
    for (int round = 1; round <= kMessages; ++round) {
      misled |= SpinnerIsMisled(target, LastByte(target), round);
      writer.Meet();
    }
    EXPECT_TRUE(misled);
    EXPECT_EQ(writer.Wait(), 0);
  };
  EXPECT_EQ(InFreshProcess(both_sides), 0);
}

TEST(ProcessesTest, WriteThatAnExitCutsShortDoesNotSucceed) {
  const Fd file = TemporaryFile(kSize);
  Child target([&](Channel& parent) {
    Endpoint server;
    const Region region(server.pd(), Mapping(file, kSize), kRelaxed);
    parent.Connect(server);
    parent.Put<Slice>(region);
    SpinUntil(LastByte(region), 1);
    _exit(0);
  });
  Endpoint client({.timeout = 14, .retry_count = 1});
  const Region source = client.Register(kSize);
  const Region written(client.pd(), Mapping(file, kSize));
  target.Connect(client);
  Set(source, 1);

  client.Write(source, target.Get<Slice>());

  const ibv_wc_status status = client.NextCompletion().status;
  EXPECT_TRUE(status == IBV_WC_RETRY_EXC_ERR || (status == IBV_WC_SUCCESS && IsAll(written, 1)));
  EXPECT_EQ(target.Wait(), 0);
}

}  // namespace
}  // namespace urxe::test
