// The requester with its completer, its timer and its share of the peer.
#include <algorithm>
#include <chrono>
#include <map>
#include <vector>

#include <gtest/gtest.h>

#include "emulator/transport/sim/bench.h"

namespace urxe::transport::sim {
namespace {

using namespace std::chrono_literals;
using enum kabi::WrOpcode;
using wire::AckKind;
using wire::FlushIcrc;

constexpr Duration TimeoutOf(int code) { return Duration(int64_t{4096} << code); }

class RequesterTest : public testing::Test, public Bench {
 protected:
  // The number of the last packet sent since the last look, plus one.
  int SentUpTo() { return TakeSent().back().Parsed().psn - PsnOf(-1); }

  // Plays a peer that acknowledges all it is asked to, except on the `dead` QP. Returns how many
  // packets each QP had sent.
  std::map<uint32_t, int> RoundTrip(uint32_t dead = 0) {
    std::map<uint32_t, int> packets;
    for (const Datagram& datagram : TakeSent()) {
      const wire::Packet request = datagram.Parsed();
      ++packets[Value(request.destination)];
      if (!request.ack_request || Value(request.destination) == dead) continue;
      wire::Packet ack = Packet(wire::Operation::kAcknowledge, request.psn - PsnOf(0));
      ack.destination = request.destination;
      Deliver(ack);
    }
    return packets;
  }
};

TEST_F(RequesterTest, OneAckCompletesAllBeforeIt) {
  Post(kWrite, 2 * kMtu + 1);
  Post(kSendWithImm, kMtu);
  Post(kWriteWithImm, 0);
  EXPECT_EQ(Sent(),
            "WRITE_FIRST 0, WRITE_MIDDLE 1, WRITE_LAST 2, SEND_ONLY_WITH_IMM 3, "
            "WRITE_ONLY_WITH_IMM 4");

  Ack(1);
  Ack(5);  // It was never sent.
  EXPECT_EQ(Completed(), "");
  Ack(4);
  EXPECT_EQ(Completed(), "0 SUCCESS, 1 SUCCESS, 2 SUCCESS");
  clock.RunFor(1h);
  EXPECT_EQ(Sent(), "");
}

TEST_F(RequesterTest, ATrainOfResponsesCountsOnlyInsideItsRead) {
  Post(kRead, 4 * kMtu);
  Post(kRead, kMtu);
  Answer(0, kMtu);
  wire::Packet train = Packet(wire::Operation::kReadResponse, 1, wire::Position::kMiddle);
  train.count = 3;
  train.payload = Payload(size_t{3} * kMtu);

  Deliver(train);

  EXPECT_EQ(Completed(), "0 SUCCESS");
  Answer(4, kMtu);
  EXPECT_EQ(Completed(), "1 SUCCESS");
}

TEST_F(RequesterTest, SequenceNakGoesBackOnce) {
  Post(kWrite, 3 * kMtu);
  TakeSent();
  Nak(1, wire::Nak::kSequence);
  Nak(1, wire::Nak::kSequence);
  EXPECT_EQ(Sent(), "WRITE_MIDDLE 1, WRITE_LAST 2");
}

TEST(RequesterFailureTest, NakFailsItsRequestAndFlushesTheRestInOrder) {
  for (const auto& [detail, status] : {std::pair{1, "REM_INV_REQ_ERR"},
                                       {2, "REM_ACCESS_ERR"},
                                       {3, "REM_OP_ERR"},
                                       {9, "BAD_RESP_ERR"}}) {
    Bench bench;
    bench.qp.PostReceive(9, {});
    for (int i = 0; i < 3; ++i) bench.Post(kWrite);

    bench.Nak(1, static_cast<wire::Nak>(detail));
    bench.Post(kWrite);

    EXPECT_EQ(bench.Completed(),
              fmt::format("0 SUCCESS, 1 {}, 2 WR_FLUSH_ERR, 3 WR_FLUSH_ERR", status));
    EXPECT_EQ(bench.Received(), "9 WR_FLUSH_ERR");
  }
}

TEST(RequesterFailureTest, ResponseOfTheWrongKindOrSizeIsBad) {
  for (const kabi::WrOpcode opcode : {kWrite, kRead, kFetchAdd, kFlush, kAtomicWrite}) {
    Bench bench;
    bench.Post(opcode);
    bench.Answer(0, 12);
    EXPECT_EQ(bench.Completed(), "0 BAD_RESP_ERR");
    EXPECT_EQ(bench.memory.Word(), 0);
  }
}

TEST(RequesterFailureTest, OperationThatTheProfileLacksFailsInItsTurn) {
  for (const kabi::WrOpcode opcode :
       {kWriteWithImm, kSendWithImm, kSendWithInvalidate, kRead, kCompareSwap, kFetchAdd, kFlush,
        kAtomicWrite, kLocalInvalidate, kBindWindow}) {
    Bench bench;
    bench.node.profile.Remove(FindOperation(opcode)->needs - Capability::kWrite);
    for (const kabi::WrOpcode each : {kWrite, opcode, kWrite}) bench.Post(each);
    EXPECT_EQ(bench.Completed(), "");

    bench.Ack(0);

    EXPECT_EQ(bench.Sent(), "WRITE_ONLY 0");
    EXPECT_EQ(bench.Completed(), "0 SUCCESS, 1 LOC_QP_OP_ERR, 2 WR_FLUSH_ERR");
  }
}

TEST_F(RequesterTest, LongestMessageIsTheProfiles) {
  node.profile.max_msg_sz = 100;
  Post(kWrite, 100);
  Post(kWrite, 101);
  Ack(0);
  EXPECT_EQ(Completed(), "0 SUCCESS, 1 LOC_LEN_ERR");
}

TEST_F(RequesterTest, LongestReadListIsTheProfiles) {
  node.profile.max_sge_rd = 1;
  Post(kRead);
  qp.Post(Request(kRead), std::array{memory.Sge(0, 4), memory.Sge(4, 4)});
  Answer(0, 8);
  EXPECT_EQ(Completed(), "0 SUCCESS, 1 LOC_QP_OP_ERR");
}

TEST_F(RequesterTest, MrDeregisteredInTheMiddleOfAMessageFailsIt) {
  Post(kWrite, kMemorySize);
  node.keys.Remove(memory::Key{memory.Key()});
  RoundTrip();
  EXPECT_EQ(Completed(), "0 LOC_PROT_ERR");
}

TEST(CreditTest, LaterAckDoesNotCompleteWhatNeedsItsOwnAnswer) {
  for (const auto& [opcode, name] : {std::pair{kFlush, "FLUSH"}, {kAtomicWrite, "ATOMIC_WRITE"}}) {
    Bench bench;
    bench.Post(opcode);
    bench.Post(kWrite);
    bench.TakeSent();

    bench.Ack(1);
    EXPECT_EQ(bench.Completed(), "");
    EXPECT_EQ(bench.Sent(), fmt::format("{} 0, WRITE_ONLY 1", name));

    bench.Answer(0);
    bench.Ack(1);
    EXPECT_EQ(bench.Completed(), "0 SUCCESS, 1 SUCCESS");
  }
}

TEST_F(RequesterTest, FlushAndAtomicWriteTakeCredits) {
  qp.Attributes().max_rd_atomic = 2;
  for (const kabi::WrOpcode opcode : {kFlush, kAtomicWrite, kWrite, kFlush, kAtomicWrite}) {
    Post(opcode);
  }
  EXPECT_EQ(Sent(), "FLUSH 0, ATOMIC_WRITE 1, WRITE_ONLY 2");
  Answer(0);
  EXPECT_EQ(Sent(), "FLUSH 3");
  Answer(1);
  EXPECT_EQ(Sent(), "ATOMIC_WRITE 4");
}

TEST_F(RequesterTest, WithoutAnyCreditAFlushFailsInsteadOfWaiting) {
  qp.Attributes().max_rd_atomic = 0;
  Post(kFlush);
  EXPECT_EQ(Completed(), "0 LOC_QP_OP_ERR");
}

TEST_F(RequesterTest, FenceWaitsForAnswersButNotForAcks) {
  Post(kFlush);
  Post(kWrite);
  kabi::SendRequest fenced = Request(kSend);
  fenced.flags |= kabi::kSendFence;
  Post(fenced);
  EXPECT_EQ(Sent(), "FLUSH 0, WRITE_ONLY 1");
  Answer(0);
  EXPECT_EQ(Sent(), "SEND_ONLY 2");
}

TEST_F(RequesterTest, WholeMrFlushNeverHasALengthThatThePeerRefuses) {
  for (const uint64_t length : {uint64_t{3} << 30, uint64_t{7} << 30}) {
    kabi::SendRequest flush = Request(kFlush);
    flush.selectivity = wire::kSelectRegion;
    flush.length = length;
    Post(flush);
    EXPECT_LE(TakeSent().at(0).Parsed().length, 1U << 31) << length;
  }
}

TEST_F(RequesterTest, LongReadIsAskedForInPiecesThatFitTheSocket) {
  Post(kRead, kMemorySize);

  int number = 0;
  for (std::vector<Datagram> requests; !(requests = TakeSent()).empty();) {
    const int first = number;
    for (const Datagram& datagram : requests) {
      const wire::Packet request = datagram.Parsed();
      ASSERT_EQ(request.psn, PsnOf(number));
      ASSERT_EQ(request.address, number * kMtu);
      for (uint32_t done = 0; done < request.length; done += kMtu) Answer(number++, kMtu);
    }
    ASSERT_LE((number - first) * (kMtu + Peer::kPacketOverhead), kSocketBuffer);
  }
  EXPECT_EQ(Completed(), "0 SUCCESS");
  EXPECT_EQ(std::ranges::count(memory.Bytes(), Payload(1)[0]), kMemorySize);
}

TEST_F(RequesterTest, ReadWithALostResponseIsAskedForFromThere) {
  Post(kRead, 3 * kMtu);
  TakeSent();

  Answer(0, kMtu);
  Answer(2, kMtu);

  const wire::Packet again = TakeSent().at(0).Parsed();
  EXPECT_EQ(again.psn, PsnOf(1));
  EXPECT_EQ(again.address, kMtu);
  EXPECT_EQ(again.length, 2 * kMtu);
}

Duration TimeToGiveUp(uint8_t timeout, uint8_t retry_count, uint8_t floor = 0) {
  Bench bench;
  bench.node.profile.min_timeout = floor;
  bench.qp.Attributes().timeout = timeout;
  bench.qp.Attributes().retry_count = retry_count;
  bench.Post(kWrite);
  while (!bench.qp.Failed() && bench.clock.Step()) {
  }
  return bench.Completed() == "0 RETRY_EXC_ERR" ? bench.clock.Elapsed() : Duration::max();
}

TEST(RetryTest, RetryCountOfSevenMeansSeven) {
  EXPECT_EQ(TimeToGiveUp(18, 0), TimeoutOf(18));
  EXPECT_EQ(TimeToGiveUp(18, 7), 8 * TimeoutOf(18));
}

TEST(RetryTest, TimeoutHasOnlyTheProfilesFloorAndZeroIsEndless) {
  EXPECT_EQ(TimeToGiveUp(8, 0), TimeoutOf(8));
  EXPECT_EQ(TimeToGiveUp(8, 0, /*floor=*/16), TimeoutOf(16));
  EXPECT_EQ(TimeToGiveUp(17, 0, /*floor=*/16), TimeoutOf(17));
  EXPECT_EQ(TimeToGiveUp(0, 0, /*floor=*/16), Duration::max());
}

TEST_F(RequesterTest, NothingIsSentAgainBeforeTheTimeout) {
  Post(kWrite, 2 * kMtu);
  TakeSent();

  for (int retry = 0; retry < 3; ++retry) {
    EXPECT_EQ(Wait(), TimeoutOf(14));
    EXPECT_EQ(Sent(), "WRITE_FIRST 0");
  }
  Ack(0);
  EXPECT_EQ(Sent(), "WRITE_LAST 1");
  Ack(1);
  EXPECT_EQ(Completed(), "0 SUCCESS");
}

TEST_F(RequesterTest, SequenceNakCostsARetry) {
  qp.Attributes().retry_count = 0;
  Post(kWrite, 3 * kMtu);
  TakeSent();
  Nak(1, wire::Nak::kSequence);
  EXPECT_EQ(Sent(), "");
  EXPECT_EQ(Completed(), "0 RETRY_EXC_ERR");
}

TEST_F(RequesterTest, NextPacketGoesIntoASilence) {
  Post(kWrite);
  clock.RunFor(TimeoutOf(14) - 1ms);
  Post(kSend);
  EXPECT_EQ(Sent(), "WRITE_ONLY 0, SEND_ONLY 1");
}

// One try of a millisecond, whose first echo has just left.
class OnFabricTest : public RequesterTest {
 protected:
  void SetUp() override {
    qp.Attributes().peer_on_fabric = true;
    qp.Attributes().timeout = 8;
    qp.Attributes().retry_count = 0;
    Post(kWrite, 2 * kMtu);
    Wait();
    ASSERT_EQ(Sent(), "WRITE_FIRST 0, WRITE_LAST 1, ECHO");
  }
};

TEST_F(OnFabricTest, PeerThatRunsHasOnlyTheTimeout) {
  AnswerEcho();
  Wait();
  EXPECT_EQ(clock.Elapsed(), TimeoutOf(8));
  EXPECT_EQ(Completed(), "0 RETRY_EXC_ERR");
}

TEST_F(OnFabricTest, PeerThatIsStoppedIsWaitedFor) {
  node.has_backlog = [] { return true; };
  clock.RunFor(10min);
  EXPECT_EQ(Sent().find("WRITE"), std::string::npos);
  Ack(1);
  AnswerEcho();
  EXPECT_EQ(Completed(), "0 SUCCESS");
}

TEST_F(OnFabricTest, PeerThatIsBusyIsWaitedFor) {
  while (clock.Elapsed() < 1s) {
    AnswerEcho(wire::Echo::State::kBusy);
    Wait();
    ASSERT_EQ(Sent(), "ECHO");
  }
  Ack(1);
  EXPECT_EQ(Completed(), "0 SUCCESS");
}

TEST_F(OnFabricTest, PeerThatNoEchoReachesIsNotWaitedFor) {
  clock.RunFor(300ms);
  EXPECT_EQ(Completed(), "0 RETRY_EXC_ERR");
}

TEST_F(OnFabricTest, EachOverflowExcusesOneLoss) {
  Nak(1, wire::Nak::kSequence);
  ASSERT_EQ(Sent(), "ECHO");
  AnswerEcho(wire::Echo::State::kIdle, /*overflows=*/1);
  EXPECT_EQ(Sent(), "WRITE_LAST 1");

  node.overflows = [] { return 1; };
  Wait();
  ASSERT_EQ(Sent(), "ECHO");
  AnswerEcho(wire::Echo::State::kIdle, /*overflows=*/1);
  EXPECT_EQ(Sent(), "WRITE_LAST 1");

  Wait();
  ASSERT_EQ(Sent(), "ECHO");
  AnswerEcho(wire::Echo::State::kIdle, /*overflows=*/1);
  Wait();
  EXPECT_EQ(Completed(), "0 RETRY_EXC_ERR");
}

TEST_F(OnFabricTest, NoOverflowExcusesAQpThatIsAbsent) {
  Nak(1, wire::Nak::kSequence);
  ASSERT_EQ(Sent(), "ECHO");
  AnswerEcho(wire::Echo::State::kAbsent, /*overflows=*/1);
  Wait();
  EXPECT_EQ(Completed(), "0 RETRY_EXC_ERR");
}

TEST_F(OnFabricTest, AnswerToAnEarlierTrySaysNothing) {
  node.has_backlog = [] { return true; };
  Ack(0);
  AnswerEcho();
  clock.RunFor(1s);
  EXPECT_FALSE(qp.Failed());
}

TEST_F(RequesterTest, TellsAPeerOnTheFabricHowManyOfItsResourcesAreTaken) {
  qp.Attributes().peer_on_fabric = true;
  Post(kRead, 65 * kMtu);  // Two pieces.
  for (const kabi::WrOpcode opcode : {kFlush, kFetchAdd, kWrite, kRead}) Post(opcode);
  std::vector<int> taken;
  for (const Datagram& sent : TakeSent()) taken.push_back(sent.Parsed().resources_taken);
  EXPECT_EQ(taken, (std::vector{0, 0, 0, 1, 0, 2}));
}

TEST_F(RequesterTest, ProgressRestoresTheRetries) {
  qp.Attributes().retry_count = 1;
  Post(kWrite, 3 * kMtu);
  for (int number = 0; number < 3; ++number) {
    clock.RunFor(2 * TimeoutOf(14) - 1ms);
    Ack(number);
  }
  EXPECT_EQ(Completed(), "0 SUCCESS");
}

TEST_F(RequesterTest, FlushWaitsForASlowDiskAsLongAsRetriesAreAnswered) {
  Post(kFlush);
  while (clock.Elapsed() < 10s && !qp.Failed()) {
    Wait();
    Ack(-1);
  }
  Answer(0);
  EXPECT_EQ(Completed(), "0 SUCCESS");
}

TEST_F(RequesterTest, OldAcksKeepNothingElseAlive) {
  Post(kWrite);
  while (clock.Elapsed() < 10s && !qp.Failed()) {
    Wait();
    Ack(-1);
  }
  EXPECT_EQ(Completed(), "0 RETRY_EXC_ERR");
}

TEST(RetryTest, OnlyRnrRetryOfSevenIsEndless) {
  constexpr int kMostNaks = 300;
  for (const int rnr_retry : {0, 1, 6, 7}) {
    Bench bench;
    bench.qp.Attributes().rnr_retry = rnr_retry;
    bench.Post(kSend);
    int naks = 0;
    for (; naks < kMostNaks && !bench.qp.Failed(); ++naks) {
      bench.Ack(0, {AckKind::kNotReady, 31});
      bench.Wait();
    }
    EXPECT_EQ(naks, rnr_retry == 7 ? kMostNaks : rnr_retry + 1);
    EXPECT_EQ(bench.Completed(), rnr_retry == 7 ? "" : "0 RNR_RETRY_EXC_ERR");
  }
}

TEST_F(RequesterTest, RnrNakIsFollowedByThePauseThatItNames) {
  // The table of ibv_modify_qp's min_rnr_timer, in microseconds.
  constexpr std::array kPauses = {655360, 10,    20,    30,     40,     60,     80,     120,
                                  160,    240,   320,   480,    640,    960,    1280,   1920,
                                  2560,   3840,  5120,  7680,   10240,  15360,  20480,  30720,
                                  40960,  61440, 81920, 122880, 163840, 245760, 327680, 491520};
  Post(kSend);
  Post(kSend);
  TakeSent();
  uint8_t code = 0;
  for (const int pause : kPauses) {
    Ack(0, {AckKind::kNotReady, code++});
    EXPECT_EQ(Wait() / 1us, pause);
    EXPECT_EQ(Sent(), "SEND_ONLY 0");
  }
}

TEST_F(RequesterTest, FindsAndKeepsTheFlushIcrcThatThePeerAnswers) {
  qp.Attributes().retry_count = 0;
  int number = 0;
  // Returns how many packets the peer ignored.
  const auto flush_to_peer_that_wants = [&](FlushIcrc wanted) {
    Post(kFlush);
    int ignored = 0;
    for (; TakeSent().at(0).flush_icrc != wanted; ++ignored) Wait();
    Answer(number++);
    return ignored;
  };
  EXPECT_EQ(flush_to_peer_that_wants(FlushIcrc::kStandard), 0);
  EXPECT_EQ(flush_to_peer_that_wants(FlushIcrc::kLinuxRxe), 1);
  EXPECT_EQ(flush_to_peer_that_wants(FlushIcrc::kLinuxRxe), 0);
  EXPECT_EQ(flush_to_peer_that_wants(FlushIcrc::kStandard), 1);
  EXPECT_FALSE(qp.Failed());
}

TEST_F(RequesterTest, BytesInFlightFitTheSocketShrinkOnLossAndGrowBack) {
  for (int i = 0; i < 4; ++i) Post(kWrite, kMemorySize);
  const int window = SentUpTo();
  EXPECT_LE(window * (kMtu + Peer::kPacketOverhead), kSocketBuffer);

  for (int lost = 0; lost < 4; ++lost) {
    TakeSent();
    Nak(lost, wire::Nak::kSequence);
  }
  EXPECT_LT(RoundTrip()[1], window / 4);

  int widest = 0;
  while (const int packets = RoundTrip()[1]) widest = std::max(widest, packets);
  EXPECT_GE(widest, window);
  EXPECT_EQ(Completed(), "0 SUCCESS, 1 SUCCESS, 2 SUCCESS, 3 SUCCESS");
}

TEST_F(RequesterTest, QpsOfOnePeerShareItsBoundAndTakeTurns) {
  Qp second(node, Options(2));
  Qp third(node, Options(3));
  for (Qp* each : {&qp, &second, &third}) Post(Request(kWrite, kMemorySize), *each);

  std::map<uint32_t, int> total;
  for (int trip = 0; trip < 30; ++trip) {
    int in_flight = 0;
    for (const auto& [qpn, packets] : RoundTrip()) {
      total[qpn] += packets;
      in_flight += packets;
    }
    ASSERT_LE(in_flight * (kMtu + Peer::kPacketOverhead), kSocketBuffer);
  }
  EXPECT_NEAR(total[2], total[1], 0.2 * total[1]);
  EXPECT_NEAR(total[3], total[1], 0.2 * total[1]);
}

TEST_F(RequesterTest, DeadQpHoldsUpTheOthersOnlyUntilItsSilenceIsNoticed) {
  Qp dead(node, Options(2));
  Post(Request(kWrite, kMemorySize), dead);
  Post(kWrite, kMemorySize);
  ASSERT_EQ(RoundTrip(/*dead=*/2)[1], 0);

  clock.RunFor(TimeoutOf(14) / 2);
  while (!RoundTrip(/*dead=*/2).empty()) {
  }

  EXPECT_EQ(Completed(), "1 SUCCESS");
}

TEST_F(RequesterTest, FailedQpGivesUpItsRoomAtOnce) {
  Qp other(node, Options(2));
  Post(Request(kWrite, kMemorySize), other);
  TakeSent();
  Post(kSend);
  ASSERT_EQ(Sent(), "");

  other.MoveToError();

  EXPECT_EQ(Sent(), "SEND_ONLY 0");
}

}  // namespace
}  // namespace urxe::transport::sim
