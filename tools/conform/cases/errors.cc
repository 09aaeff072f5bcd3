// Requests that fail, and what follows.

#include <csignal>

#include "tools/conform/cases/common.h"

namespace urxe::conform {
namespace {

struct Operation {
  ibv_wr_opcode opcode;
  int access;  // What it needs at the responder.
};

class RemoteAccessTest : public testing::TestWithParam<Operation> {
 protected:
  // Expects both ends to fail, and nothing to be read.
  static void ExpectRefusal(Pair& pair, const Slice& target, ibv_wc_status status) {
    const Region local = pair.client.Register(8);
    local.SetWord(1);

    pair.client.Post(
        {.opcode = GetParam().opcode, .local = {local}, .remote = target, .operand = 1, .swap = 1});

    EXPECT_THAT(pair.client.NextCompletion(), HasStatus(status));
    EXPECT_EQ(local.Word(), 1);
    EXPECT_TRUE(pair.client.Reaches(IBV_QPS_ERR));
    EXPECT_TRUE(pair.server.Reaches(IBV_QPS_ERR));
  }
};

INSTANTIATE_TEST_SUITE_P(
    , RemoteAccessTest,
    testing::Values(Operation{IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE},
                    Operation{IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ},
                    Operation{IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_ACCESS_REMOTE_ATOMIC},
                    Operation{IBV_WR_ATOMIC_CMP_AND_SWP, IBV_ACCESS_REMOTE_ATOMIC}),
    [](const auto& test) { return NameOf(test.param.opcode); });

CASE_P(RemoteAccessTest, OneFlagIsEnough, "ibv_reg_mr(3)",
       "An operation needs its own access flag at the responder, and no other.") {
  auto [client, server] = ConnectedPair({.access = 0}, {.access = GetParam().access});
  const Region local = client.Register(8, IBV_ACCESS_LOCAL_WRITE);
  const Region target = server.Register(8, IBV_ACCESS_LOCAL_WRITE | GetParam().access);

  client.Post({GetParam().opcode, {local}, target});

  EXPECT_THAT(client.NextCompletion(), Succeeded());
}

CASE_P(RemoteAccessTest, TheQpLacksTheFlag, "Linux: check_op_valid",
       "A QP without the access flag refuses with REM_INV_REQ_ERR, and both QPs go to ERR.") {
  Pair pair = ConnectedPair({}, {.access = kRemoteAccess & ~GetParam().access});
  const Region target = pair.server.Register(8);

  ExpectRefusal(pair, target, IBV_WC_REM_INV_REQ_ERR);
  EXPECT_TRUE(target.IsZero());
}

CASE_P(RemoteAccessTest, TheMrLacksTheFlag, "Linux: check_rkey",
       "An MR without the access flag refuses with REM_ACCESS_ERR, and both QPs go to ERR.") {
  Pair pair = ConnectedPair();
  const Region target = pair.server.Register(8, kReadWrite & ~GetParam().access);

  ExpectRefusal(pair, target, IBV_WC_REM_ACCESS_ERR);
  EXPECT_TRUE(target.IsZero());
}

CASE_P(RemoteAccessTest, TheMrIsOfAnotherPd, "Linux: lookup_mr",
       "An rkey serves only QPs of its PD.") {
  Pair pair = ConnectedPair();
  const Region target(Pd(pair.server.device()), Mapping(8));

  ExpectRefusal(pair, target, IBV_WC_REM_ACCESS_ERR);
  EXPECT_TRUE(target.IsZero());
}

CASE_P(RemoteAccessTest, TheMrIsGoneAndAnotherHasItsPlace, "Linux: lookup_mr",
       "The rkey of a deregistered MR does not reach its successor.") {
  Pair pair = ConnectedPair();
  Region target = pair.server.Register(8);
  target.Deregister();
  const Owned<ibv_mr> successor(RegisterMemory(pair.server.pd().get(), target.data, 8, kReadWrite));

  ExpectRefusal(pair, target, IBV_WC_REM_ACCESS_ERR);
  EXPECT_TRUE(target.IsZero());
}

CASE_P(RemoteAccessTest, TheRangeLeavesTheMr, "Linux: mr_check_range",
       "A range that is not wholly inside the MR gives REM_ACCESS_ERR.") {
  constexpr uint64_t kIova = 0x10000;
  for (const uint64_t address : {kIova - 8, kIova + 96, kIova + 104, UINT64_MAX - 7}) {
    SCOPED_TRACE(address);
    Pair pair = ConnectedPair();
    const Region region(pair.server.pd(), Mapping(103), kReadWrite, kIova);

    ExpectRefusal(pair, {.address = address, .rkey = region.rkey}, IBV_WC_REM_ACCESS_ERR);
    EXPECT_TRUE(region.Part(0, kPage).IsZero());
  }
}

class ErrorTest : public testing::Test {
 protected:
  Pair pair_ = ConnectedPair();
  Endpoint& client_ = pair_.client;
  Endpoint& server_ = pair_.server;
  const Region local_ = client_.RegisterFilled(4 * kPage);
  const Region remote_ = server_.Register(4 * kPage);
};

CASE_F(ErrorTest, AWriteThatEndsOutsideTheMrPlacesNothing, "Linux: check_rkey",
       "The whole range of a WRITE is checked before its first byte is placed.") {
  client_.Write(local_, remote_.Part(1, 0));

  EXPECT_THAT(client_.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
  EXPECT_TRUE(remote_.IsZero());
}

CASE_F(ErrorTest, ASourceOutsideItsMr, "IBTA: completion errors",
       "An SGE that leaves its MR gives LOC_PROT_ERR, and the peer sees nothing.") {
  client_.Write(local_.Part(local_.size - 7, 8), remote_);

  EXPECT_THAT(client_.NextCompletion(), HasStatus(IBV_WC_LOC_PROT_ERR));
  EXPECT_EQ(server_.State(), IBV_QPS_RTS);
  EXPECT_TRUE(remote_.IsZero());
}

CASE_F(ErrorTest, ASourceOfAnotherPd, "IBTA: completion errors",
       "An lkey of another PD gives LOC_PROT_ERR.") {
  const Region foreign(Pd(client_.device()), Mapping(8));

  client_.Write(foreign, remote_);

  EXPECT_THAT(client_.NextCompletion(), HasStatus(IBV_WC_LOC_PROT_ERR));
}

CASE_F(ErrorTest, AReadNeedsLocalWrite, "Linux: do_read",
       "A READ into an MR without LOCAL_WRITE gives LOC_PROT_ERR.") {
  const Region read_only = client_.Register(8, 0);
  remote_.Fill();

  client_.Read(read_only, remote_);

  EXPECT_THAT(client_.NextCompletion(), HasStatus(IBV_WC_LOC_PROT_ERR));
  EXPECT_TRUE(read_only.IsZero());
}

CASE_F(ErrorTest, AnAtomicWithABadLkey, "Linux: do_atomic",
       "An atomic whose result has a bad lkey gives LOC_PROT_ERR.") {
  client_.FetchAdd(local_.Part(0, 8).WithBadKey(), remote_, 1);

  EXPECT_THAT(client_.NextCompletion(), HasStatus(IBV_WC_LOC_PROT_ERR));
  EXPECT_EQ(server_.State(), IBV_QPS_RTS);
}

CASE_F(ErrorTest, AnAtomicResultIsEightBytes, "IBTA: atomic operations",
       "The buffer of an atomic is 8 bytes; another size gives LOC_LEN_ERR.") {
  client_.FetchAdd(local_.Part(0, 16), remote_, 1);

  EXPECT_THAT(client_.NextCompletion(), HasStatus(IBV_WC_LOC_LEN_ERR));
  EXPECT_TRUE(remote_.IsZero());
}

CASE_F(ErrorTest, AReceiveWithABadLkey, "IBTA: completion errors",
       "A receive with a bad lkey gives LOC_PROT_ERR, and REM_OP_ERR at the sender.") {
  server_.Receive(remote_.WithBadKey(), 1);

  client_.Send(local_);

  EXPECT_THAT(server_.NextCompletion(), Completes(1, IBV_WC_LOC_PROT_ERR));
  EXPECT_THAT(client_.NextCompletion(), HasStatus(IBV_WC_REM_OP_ERR));
  EXPECT_FALSE(server_.device().HasEvent());
}

CASE_F(ErrorTest, AReceiveNeedsLocalWrite, "IBTA: completion errors",
       "A receive into an MR without LOCAL_WRITE gives LOC_PROT_ERR.") {
  const Region read_only = server_.Register(local_.size, 0);
  server_.Receive(read_only);

  client_.Send(local_);

  EXPECT_THAT(server_.NextCompletion(), HasStatus(IBV_WC_LOC_PROT_ERR));
  EXPECT_TRUE(read_only.IsZero());
}

CASE_F(ErrorTest, AReceiveOneByteTooSmallForALongMessage, "IBTA: completion errors",
       "A receive that is too small gives LOC_LEN_ERR, and REM_INV_REQ_ERR at the sender.") {
  server_.Receive(remote_.Part(0, remote_.size - 1));

  client_.Send(local_);

  EXPECT_THAT(server_.NextCompletion(), HasStatus(IBV_WC_LOC_LEN_ERR));
  EXPECT_THAT(client_.NextCompletion(), HasStatus(IBV_WC_REM_INV_REQ_ERR));
  EXPECT_TRUE(remote_.Part(remote_.size - 1, 1).IsZero());
}

CASE_F(ErrorTest, RequestsAfterARefusedOneAreFlushedInOrder, "IBTA: the error state",
       "What is queued behind a failed request is not carried out, and is flushed in order, "
       "signalled or not.") {
  const Slice word = local_.Part(0, 8);
  for (uint64_t id = 10; id < 13; ++id) server_.Receive(remote_, id);

  client_.PostAll({{IBV_WR_RDMA_WRITE, {word}, remote_, 1},
                   {IBV_WR_RDMA_WRITE, {word}, remote_.WithBadKey(), 2, /*flags=*/0},
                   {IBV_WR_RDMA_WRITE, {word}, remote_.Part(8, 8), 3, /*flags=*/0},
                   {IBV_WR_SEND, {word}, {}, 4}});

  EXPECT_THAT(client_.NextCompletion(), Completes(1));
  EXPECT_THAT(client_.NextCompletion(), Completes(2, IBV_WC_REM_ACCESS_ERR));
  EXPECT_THAT(client_.NextCompletion(), Completes(3, IBV_WC_WR_FLUSH_ERR));
  EXPECT_THAT(client_.NextCompletion(), Completes(4, IBV_WC_WR_FLUSH_ERR));
  for (uint64_t id = 10; id < 13; ++id) {
    EXPECT_THAT(server_.NextCompletion(), Completes(id, IBV_WC_WR_FLUSH_ERR));
  }
  EXPECT_EQ(remote_.Word(0), word.Word());
  EXPECT_EQ(remote_.Word(1), 0);
}

CASE_F(ErrorTest, ALocalErrorWaitsForTheRequestsBeforeIt, "IBTA: completion errors",
       "The requests before one that fails locally complete as usual.") {
  client_.PostAll({{IBV_WR_RDMA_WRITE, {local_}, remote_, 1},
                   {IBV_WR_RDMA_READ, {local_}, remote_, 2},
                   {IBV_WR_RDMA_WRITE, {local_.WithBadKey()}, remote_, 3},
                   {IBV_WR_RDMA_WRITE, {local_}, remote_, 4}});

  EXPECT_THAT(client_.NextCompletion(), Completes(1));
  EXPECT_THAT(client_.NextCompletion(), Completes(2));
  EXPECT_THAT(client_.NextCompletion(), Completes(3, IBV_WC_LOC_PROT_ERR));
  EXPECT_THAT(client_.NextCompletion(), Completes(4, IBV_WC_WR_FLUSH_ERR));
}

CASE_F(ErrorTest, AReadBeforeARefusedRequestStillCompletes, "IBTA: completion errors",
       "A READ that was answered completes, though the next request is refused.") {
  client_.PostAll({{IBV_WR_RDMA_READ, {local_}, remote_, 1},
                   {IBV_WR_RDMA_READ, {local_}, remote_.WithBadKey(), 2}});

  EXPECT_THAT(client_.NextCompletion(), Completes(1));
  EXPECT_THAT(client_.NextCompletion(), Completes(2, IBV_WC_REM_ACCESS_ERR));
  EXPECT_TRUE(local_.IsZero());
}

CASE_F(ErrorTest, MovingToErrFlushesBothQueuesInOrder, "IBTA: the error state",
       "Moving a QP to ERR flushes each of its queues in order, and raises no event.") {
  for (uint64_t id = 0; id < 3; ++id) {
    client_.Post({.opcode = IBV_WR_SEND, .id = id, .flags = 0});
    client_.Receive(local_, 10 + id);
  }

  client_.MoveTo(IBV_QPS_ERR);

  uint64_t next_send = 0;
  uint64_t next_receive = 10;
  for (int i = 0; i < 6; ++i) {
    const ibv_wc flushed = client_.NextCompletion();
    EXPECT_THAT(flushed,
                Completes(flushed.wr_id < 10 ? next_send++ : next_receive++, IBV_WC_WR_FLUSH_ERR));
    EXPECT_EQ(flushed.qp_num, client_.qp()->qp_num);
  }
  EXPECT_FALSE(client_.device().HasEvent());
}

CASE(ReadBudgetTest, TheRequesterNeedsOne, "IBTA: completion errors",
     "A READ or an atomic on a QP whose max_rd_atomic is 0 gives LOC_QP_OP_ERR.") {
  for (const ibv_wr_opcode opcode : {IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD}) {
    auto [client, server] = ConnectedPair({.max_rd_atomic = 0}, {});
    const Region local = client.Register(8);
    const Region remote = server.Register(8);

    client.Post({opcode, {local}, remote});

    EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_LOC_QP_OP_ERR));
  }
}

CASE(ReadBudgetTest, TheResponderNeedsOne, "Linux: check_resource",
     "A responder whose max_dest_rd_atomic is 0 refuses READs and atomics with REM_INV_REQ_ERR.") {
  for (const ibv_wr_opcode opcode : {IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD}) {
    auto [client, server] = ConnectedPair({}, {.max_dest_rd_atomic = 0});
    const Region local = client.Register(8);
    const Region remote = server.Register(8);

    client.Post({opcode, {local}, remote});

    EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_INV_REQ_ERR));
  }
}

void ExpectToWaitForALateReceive(uint8_t retry_count) {
  for (const ibv_wr_opcode opcode : {IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM}) {
    auto [client, server] =
        ConnectedPair({.retry_count = retry_count, .rnr_retry = 7, .min_rnr_timer = 1});
    const Region source = client.RegisterFilled(3000);
    const Region target = server.Register(3000);

    client.Post({opcode, {source}, target});
    WaitForRetries();
    server.Receive(target);

    EXPECT_THAT(client.NextCompletion(), Succeeded());
    EXPECT_THAT(server.NextCompletion(), Succeeded());
    EXPECT_TRUE(SameBytes(target, source));
  }
}

CASE(RnrTest, SevenRetriesMeansForEver, "Linux: rxe_completer",
     "With rnr_retry 7, a message waits for its receive however long that takes.") {
  ExpectToWaitForALateReceive(7);
}

CASE(RnrTest, WaitingCostsNoTransportRetry, "IBTA: RNR NAKs",
     "Waiting for a receive does not count against retry_cnt.") {
  ExpectToWaitForALateReceive(0);
}

CASE(RnrTest, FewerRetriesRunOut, "Linux: rxe_completer",
     "With rnr_retry below 7, a message without a receive ends in RNR_RETRY_EXC_ERR.") {
  for (const uint8_t retries : {0, 1, 6}) {
    auto [client, server] = ConnectedPair({.rnr_retry = retries});

    client.PostAll({{.opcode = IBV_WR_SEND, .id = 1}, {.opcode = IBV_WR_RDMA_WRITE, .id = 2}});

    EXPECT_THAT(client.NextCompletion(), Completes(1, IBV_WC_RNR_RETRY_EXC_ERR));
    EXPECT_THAT(client.NextCompletion(), Completes(2, IBV_WC_WR_FLUSH_ERR));
    EXPECT_EQ(server.State(), IBV_QPS_RTS);
  }
}

CASE(RetryTest, ASilentPeerFailsTheFirstRequestAndFlushesTheRest, "Linux: rxe_completer",
     "When the retries run out, the oldest request gives RETRY_EXC_ERR and the rest are flushed.") {
  auto [client, server] = ConnectedPair({.timeout = 10, .retry_count = 2});
  server.MoveTo(IBV_QPS_RESET);

  for (uint64_t id = 0; id < 3; ++id) client.Post({.opcode = IBV_WR_RDMA_WRITE, .id = id});

  EXPECT_THAT(client.NextCompletion(), Completes(0, IBV_WC_RETRY_EXC_ERR));
  EXPECT_THAT(client.NextCompletion(), Completes(1, IBV_WC_WR_FLUSH_ERR));
  EXPECT_THAT(client.NextCompletion(), Completes(2, IBV_WC_WR_FLUSH_ERR));
}

CASE(RetryTest, SevenRetriesRunOutToo, "IBTA: transport retries",
     "retry_cnt 7 means seven retries; only rnr_retry 7 is endless.") {
  Endpoint client({.timeout = 1, .retry_count = 7});
  client.Connect(Endpoint().address());

  client.Post({IBV_WR_RDMA_READ});

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_RETRY_EXC_ERR));
}

CASE(RetryTest, WithoutRetriesOneLostPacketIsFatal, "IBTA: transport retries",
     "With retry_cnt 0 a request is sent once, even if the peer is ready before the timeout.") {
  Endpoint client({.timeout = 16, .retry_count = 0});
  Endpoint server({.pd = client.pd()});
  client.Connect(server.address());
  client.Post({IBV_WR_RDMA_WRITE});
  // It has been dropped once one that left after it has arrived.
  Pair probe = ConnectedPair({.pd = client.pd()});
  probe.client.Post({IBV_WR_RDMA_WRITE});
  ASSERT_THAT(probe.client.NextCompletion(), Succeeded());
  WaitForRetries();

  server.Connect(client.address());

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_RETRY_EXC_ERR));
}

CASE(RetryTest, AStoppedProcessStillAnswers, "IBTA: transport retries",
     "A peer that is stopped for longer than all the tries causes no error.") {
  Child peer([](Channel& parent) {
    Endpoint server;
    parent.Connect(server);
    parent.Meet();
  });
  Endpoint client({.timeout = 12, .retry_count = 3});
  Endpoint clock({.timeout = 12, .retry_count = 6});
  peer.Connect(client);
  clock.Connect(Endpoint().address());

  peer.Stop();
  client.Post({IBV_WR_RDMA_WRITE});
  clock.Post({IBV_WR_RDMA_WRITE});
  ASSERT_THAT(clock.NextCompletion(), HasStatus(IBV_WC_RETRY_EXC_ERR));
  peer.Signal(SIGCONT);

  EXPECT_THAT(client.NextCompletion(), Succeeded());
  peer.Meet();
}

CASE(RetryTest, APeerThatIsReadyLateGetsTheMessageOnce, "IBTA: transport retries",
     "A request is sent again until the peer is ready, and is carried out once.") {
  Endpoint client;
  Endpoint server;
  const Region result = client.Register(8);
  const Region counter = server.Register(8);
  client.Connect(server.address());

  client.FetchAdd(result, counter, 1);
  WaitForRetries();
  server.Connect(client.address());

  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_EQ(counter.Word(), 1);
}

CASE(TeardownTest, AQpCanBeDestroyedInTheMiddleOfItsTraffic, "IBTA: destroying a QP",
     "A QP may be destroyed with requests under way, and others are not harmed.") {
  const Pd pd;
  const Region source(pd, Mapping(kMiB));
  const Region target(pd, Mapping(kMiB));
  source.Fill();
  for (int round = 0; round < 20; ++round) {
    auto [client, server] = ConnectedPair({.pd = pd});
    client.Write(source, target);
    server.Read(target, source);
  }
  auto [client, server] = ConnectedPair({.pd = pd});

  client.Write(source, target);

  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_TRUE(SameBytes(target, source));
}

}  // namespace
}  // namespace urxe::conform
