// UD repeats nothing, so what its receiver gets shows exactly what a fault has done.

#include <algorithm>
#include <chrono>
#include <numeric>

#include "tests/device/faults/ctl.h"
#include "tests/harness/rings.h"

namespace urxe::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Numbers = std::vector<uint32_t>;
using PacketFaultTest = Disturbing;

Options Datagrams() {
  return {
      .type = IBV_QPT_UD,
      .capacity = {.max_send_wr = 4, .max_recv_wr = 2100, .max_send_sge = 1, .max_recv_sge = 1}};
}

// Sends datagrams numbered from 1, ends the faults, and returns the numbers that have come.
Numbers Arrivals(Pair& pair, uint32_t count) {
  constexpr uint32_t kEnd = 0;
  const Region buffer = pair.server.Register(kPage);
  for (uint32_t i = 0; i <= 2 * count; ++i) pair.server.Receive(buffer);
  const auto send = [&](uint32_t number) {
    pair.client.Post({.opcode = IBV_WR_SEND_WITH_IMM, .immediate = number});
    EXPECT_THAT(pair.client.NextCompletion(), Succeeded());
  };
  for (uint32_t number = 1; number <= count; ++number) send(number);
  Ctl("fault none");
  send(kEnd);

  Numbers numbers;
  while (const uint32_t number = ntohl(pair.server.NextCompletion().imm_data))
    numbers.push_back(number);
  return numbers;
}

Numbers ArrivalsUnder(const std::string& faults, uint32_t count) {
  Pair pair = ConnectedPair(Datagrams());
  Ctl("fault " + faults + " 2>/dev/null");
  return Arrivals(pair, count);
}

TEST_F(PacketFaultTest, DropsTheNth) {
  EXPECT_THAT(ArrivalsUnder("drop:nth=2", 3), ElementsAre(1, 3));
}

TEST_F(PacketFaultTest, DuplicatesTheNth) {
  EXPECT_THAT(ArrivalsUnder("duplicate:nth=2", 3), ElementsAre(1, 2, 2, 3));
}

TEST_F(PacketFaultTest, EachFaultCountsItsOwnMatches) {
  EXPECT_THAT(ArrivalsUnder("drop:nth=1,duplicate:nth=3 drop:nth=4", 5), ElementsAre(2, 3, 3, 5));
}

TEST_F(PacketFaultTest, CorruptPacketsAreCountedAndNeverDelivered) {
  const Device device;
  const uint64_t before = device.Counter("icrc_err");

  EXPECT_THAT(ArrivalsUnder("corrupt", 1000), testing::IsEmpty());

  // The few whose QPN is hit reach another socket.
  EXPECT_NEAR(device.Counter("icrc_err") - before, 930, 70);
}

TEST_F(PacketFaultTest, ReorderingLosesNothing) {
  Numbers all(1000);
  std::iota(all.begin(), all.end(), 1);
  Pair pair = ConnectedPair(Datagrams());
  const uint64_t before = pair.server.device().Counter("rcvd_pkts");
  const Region buffer = pair.server.Register(kPage);
  Ctl("fault reorder=0.2 2>/dev/null");

  for (const uint32_t number : all) {
    pair.server.Receive(buffer);
    pair.client.Post({.opcode = IBV_WR_SEND_WITH_IMM, .immediate = number});
    ASSERT_THAT(pair.client.NextCompletion(), Succeeded());
  }
  Numbers numbers;
  while (numbers.size() < all.size())
    numbers.push_back(ntohl(pair.server.NextCompletion().imm_data));

  EXPECT_NE(numbers, all);
  std::ranges::sort(numbers);
  EXPECT_EQ(numbers, all);
  EXPECT_EQ(pair.server.device().Counter("rcvd_pkts") - before, all.size());
}

TEST_F(PacketFaultTest, ProbabilityIsMetOnceBetweenTwoQpsOfARun) {
  EXPECT_NEAR(ArrivalsUnder("drop=30% --seed 1", 1000).size(), 700, 50);
}

TEST_F(PacketFaultTest, SeedRepeatsTheDecisions) {
  const Numbers first = ArrivalsUnder("drop=0.3,duplicate=0.3 --seed 7", 100);

  EXPECT_EQ(ArrivalsUnder("drop=0.3,duplicate=0.3 --seed 7", 100), first);
  EXPECT_NE(ArrivalsUnder("drop=0.3,duplicate=0.3 --seed 8", 100), first);
}

TEST_F(PacketFaultTest, DelayHoldsBackEachDirection) {
  auto [client, server] = ConnectedPair();
  const Region source = client.RegisterFilled(kPage);
  const Region target = server.Register(kPage);
  Ctl("fault delay=30ms");
  const auto start = std::chrono::steady_clock::now();

  client.Write(source, target);

  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(60));
  EXPECT_TRUE(SameBytes(target, source));
}

TEST_F(PacketFaultTest, DelayedAckOutlivesItsSender) {
  Ctl("fault delay=60s:opcode=ack:nth=1");
  Child child([](Channel& parent) {
    Endpoint server;
    const Region buffer = server.Register(kPage);
    parent.Connect(server);
    server.Receive(buffer);
    const bool received = server.NextCompletion().status == IBV_WC_SUCCESS;
    // These two see the ACK off. Left to the broker, it would meet the fault at the client.
    _exit(received && !server.HasCompletion() && server.State() == IBV_QPS_RTS ? 0 : 1);
  });
  Endpoint client;
  child.Connect(client);

  client.Post({.opcode = IBV_WR_SEND});

  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_EQ(child.Wait(), 0);
}

TEST_F(PacketFaultTest, AimsAtAnOpcode) {
  auto [client, server] = ConnectedPair({.timeout = 10, .retry_count = 0});
  const Region local = client.RegisterFilled(kPage);
  const Region remote = server.Register(kPage);
  Ctl("fault drop:opcode=read");

  client.Write(local, remote);
  client.Read(local, remote);

  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_RETRY_EXC_ERR));
}

TEST_F(PacketFaultTest, LostAnswerToAnAtomicDoesNotRepeatIt) {
  auto [client, server] = ConnectedPair();
  const Region result = client.Register(8);
  const Region word = server.Register(8);
  Ctl("fault drop:opcode=ATOMIC_ACKNOWLEDGE:nth=1");

  client.FetchAdd(result, word, 5);

  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_EQ(word.Word(), 5);
  EXPECT_THAT(Ctl(""), HasSubstr("fault drop:opcode=ATOMIC_ACKNOWLEDGE:nth=1 struck 1 of "));
}

TEST_F(PacketFaultTest, AimsAtWhatAQpSendsAndReceives) {
  for (const bool sender : {true, false}) {
    Pair aimed = ConnectedPair(Datagrams());
    Pair other = ConnectedPair(Datagrams());
    const std::string fault =
        "fault drop:qp=" + std::to_string((sender ? aimed.client : aimed.server).qp()->qp_num);

    Ctl(fault);
    EXPECT_THAT(Arrivals(aimed, 2), testing::IsEmpty());
    Ctl(fault);
    EXPECT_THAT(Arrivals(other, 2), ElementsAre(1, 2));
  }
}

TEST_F(PacketFaultTest, AimsAtTheAcksOfAQp) {
  auto [client, server] = ConnectedPair({.timeout = 10, .retry_count = 0});
  const Region source = client.RegisterFilled(kPage);
  const Region target = server.Register(kPage);
  Ctl("fault drop:opcode=ack:qp=" + std::to_string(server.qp()->qp_num));

  client.Write(source, target);

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_RETRY_EXC_ERR));
  EXPECT_TRUE(SameBytes(target, source));
}

TEST(PacketFlagTest, AimsAtTheNthQpOfTheRun) {
  On("--fault drop:nth-qp=3", [](const Pd& pd) {
    const Options hasty{.pd = pd, .timeout = 10, .retry_count = 0};
    for (const ibv_wc_status status : {IBV_WC_SUCCESS, IBV_WC_RETRY_EXC_ERR, IBV_WC_SUCCESS}) {
      Pair pair = ConnectedPair(hasty);
      pair.client.Post({.opcode = IBV_WR_RDMA_WRITE});
      EXPECT_THAT(pair.client.NextCompletion(), HasStatus(status));
    }
  });
}

TEST(PacketFlagTest, EachPacketOfALongMessageMeetsTheFaultsOnce) {
  for (const std::string link : {"udp", "shm"}) {
    On("--link " + link, [&](const Pd& pd) {
      auto [client, server] = ConnectedPair({.pd = pd, .mtu = IBV_MTU_1024});
      const Region source = client.RegisterFilled(64 * 1024);
      const Region target = server.Register(64 * 1024);
      ASSERT_EQ(StatusOfAWrite(client), IBV_WC_SUCCESS);
      if (link == "shm") AwaitRings(client);
      Ctl("fault duplicate:opcode=rc_write_middle:nth=20");

      client.Write(source, target);

      EXPECT_THAT(client.NextCompletion(), Succeeded());
      EXPECT_TRUE(SameBytes(target, source));
      EXPECT_THAT(Ctl(""), HasSubstr("struck 1 of 62"));
      EXPECT_EQ(client.device().Counter("duplicate_request"), 1);
    });
  }
}

// NVIDIA/nccl issue 426.
TEST(PacketFlagTest, LosingEverythingExceedsTheRetries) {
  On("--explain --fault drop=1", [](const Pd& pd) {
    const CapturedStderr explained;
    auto [client, server] = ConnectedPair({.pd = pd, .timeout = 10, .retry_count = 2});

    for (int i = 0; i < 3; ++i) client.Post({.opcode = IBV_WR_RDMA_WRITE});

    for (const auto status : {IBV_WC_RETRY_EXC_ERR, IBV_WC_WR_FLUSH_ERR, IBV_WC_WR_FLUSH_ERR})
      EXPECT_THAT(client.NextCompletion(), HasStatus(status));
    EXPECT_THAT(explained.Text(), HasSubstr("no answer from qp"));
  });
}

TEST_F(PacketFaultTest, ConnectionSurvivesTheLossOfEachCmMessage) {
  for (const std::string message : {"req", "rep", "rtu", "dreq", "drep"}) {
    const std::string fault = "fault drop:opcode=" + message + ":nth=1";
    Ctl(fault);
    auto [client, server] = Connected();
    EXPECT_TRUE(CarriesData(client, server));

    client.Disconnect();
    EXPECT_THAT(server.Next(), Disconnected());
    server.Disconnect();

    EXPECT_THAT(client.Next(), Disconnected());
    EXPECT_THAT(Ctl(""), HasSubstr(fault + " struck 1 of "));
  }
}

TEST_F(PacketFaultTest, CoversWhatComesFromOutsideTheRun) {
  // It is the broker that rejects.
  Ctl("fault drop:opcode=rej:nth=1");

  EXPECT_THAT(Connecting(DeviceAddress(FreePort())).Next(), Rejected(kNoListener));

  EXPECT_THAT(Ctl(""), HasSubstr("struck 1 of "));
}

}  // namespace
}  // namespace urxe::test
