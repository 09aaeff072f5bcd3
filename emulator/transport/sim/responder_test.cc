#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <vector>

#include <gtest/gtest.h>

#include "emulator/os/mapping.h"
#include "emulator/transport/sim/bench.h"

namespace urxe::transport::sim {
namespace {

using namespace std::chrono_literals;
using enum wire::Operation;
using enum wire::Position;
using kabi::AsyncEvent;

constexpr uint64_t kPayloadWord = 0xabababababababab;

class ResponderTest : public testing::Test, public Bench {
 protected:
  ResponderTest() {
    qp.persist = [this](memory::UserRange range) {
      persisted_.push_back(range);
      return memory::Persisted::kYes;
    };
  }

  wire::Packet PersistentFlush(int number) const {
    wire::Packet flush = Packet(kFlush, number);
    flush.placement = wire::kPlacePersistent;
    return flush;
  }

  void PostReceive(uint64_t wr_id, uint32_t length) {
    const rxe_sge sge = memory.Sge(0, length);
    qp.PostReceive(wr_id, {&sge, 1});
  }

  std::vector<memory::UserRange> persisted_;
};

// A FLUSH or an ATOMIC_WRITE with any of these faults, on a fresh QP. They are in the order of
// the checks.
enum Flaw : unsigned {
  kMidMessage = 1 << 0,
  kQpLacksAccess = 1 << 1,
  kNoResources = 1 << 2,
  kTooLong = 1 << 3,
  kUnknownKey = 1 << 4,
  kOtherDomain = 1 << 5,
  kMrLacksAccess = 1 << 6,
  kOutsideMr = 1 << 7,
  kNotOneWord = 1 << 8,
  kMisaligned = 1 << 9,
};

struct Check {
  Flaw flaw;
  bool also_for_flush;
  const char* nak;
  const char* cause;
};

constexpr auto kChecks = std::to_array<Check>({
    {kMidMessage, true, "NAK_INVALID 1", "in the middle of another message"},
    {kQpLacksAccess, true, "NAK_INVALID 0", "qp_access_flags lack"},
    {kNoResources, false, "NAK_INVALID 0", "max_dest_rd_atomic is 0"},
    {kTooLong, true, "NAK_INVALID 0", "over 2^31"},
    {kUnknownKey, true, "NAK_ACCESS 0", "no MR has the key"},
    {kOtherDomain, true, "NAK_ACCESS 0", "another PD"},
    {kMrLacksAccess, true, "NAK_ACCESS 0", "lacks IBV_ACCESS_"},
    {kOutsideMr, true, "NAK_ACCESS 0", "outside MR"},
    {kNotOneWord, false, "NAK_INVALID 0", "not of 8 bytes"},
    {kMisaligned, false, "NAK_INVALID 0", "not 8-byte aligned"},
});

void ExpectRefusal(wire::Operation operation, uint32_t needed, unsigned flaws, const Check& check) {
  SCOPED_TRACE(check.cause);
  const auto has = [&](Flaw flaw) { return (flaws & flaw) != 0; };
  Bench bench;
  Buffer target(bench.node.keys, 32, has(kMrLacksAccess) ? kAllAccess & ~needed : kAllAccess,
                has(kOtherDomain) ? memory::Domain{2} : kDomain);
  if (has(kMidMessage)) bench.Deliver(bench.Packet(kWrite, 0, kFirst));
  if (has(kQpLacksAccess)) bench.qp.Attributes().access &= ~needed;
  if (has(kNoResources)) bench.qp.Attributes().max_dest_rd_atomic = 0;
  wire::Packet request = bench.Packet(operation, has(kMidMessage) ? 1 : 0);
  request.placement = wire::kPlaceGlobal | wire::kPlacePersistent;
  request.rkey = has(kUnknownKey) ? 0 : target.Key();
  request.address = target.Iova((has(kOutsideMr) ? 32 : 0) + (has(kMisaligned) ? 4 : 0));
  if (has(kNotOneWord)) request.length = 4;
  if (has(kTooLong)) request.length = (1U << 31) + 1;

  bench.Deliver(request);

  const std::string nak = bench.Sent();
  EXPECT_EQ(nak, check.nak);
  EXPECT_NE(bench.qp.explanations.find(check.cause), std::string::npos) << bench.qp.explanations;
  EXPECT_TRUE(bench.qp.Failed());
  EXPECT_EQ(bench.qp.events, std::vector{nak == "NAK_ACCESS 0" ? AsyncEvent::kQpAccessError
                                                               : AsyncEvent::kQpRequestError});
  EXPECT_EQ(target.Word(), 0);
}

TEST(ResponderChecksTest, EachRefusesAloneAndBeforeAllLaterOnes) {
  for (const Check& check : kChecks) {
    for (const unsigned flaws : {+check.flaw, ~(check.flaw - 1)}) {
      ExpectRefusal(kAtomicWrite, kabi::kAccessRemoteWrite, flaws, check);
      if (!check.also_for_flush) continue;
      ExpectRefusal(kFlush, kabi::kAccessFlushGlobal, flaws, check);
      ExpectRefusal(kFlush, kabi::kAccessFlushPersistent, flaws, check);
    }
  }
}

TEST(ResponderChecksTest, EachOperationNeedsItsOwnFlagAndNoOther) {
  struct Row {
    wire::Operation operation;
    uint32_t flag;
    const char* answer;
  };
  for (const auto& [operation, flag, answer] : {
           Row{kWrite, kabi::kAccessRemoteWrite, "ACK 0"},
           Row{kRead, kabi::kAccessRemoteRead, "READ_RESPONSE_ONLY 0"},
           Row{kCompareSwap, kabi::kAccessRemoteAtomic, "ATOMIC_ACKNOWLEDGE 0"},
           Row{kFetchAdd, kabi::kAccessRemoteAtomic, "ATOMIC_ACKNOWLEDGE 0"},
           Row{kFlush, kabi::kAccessFlushGlobal, "READ_RESPONSE_ONLY 0"},
           Row{kAtomicWrite, kabi::kAccessRemoteWrite, "READ_RESPONSE_ONLY 0"},
       }) {
    const auto reply = [operation = operation](uint32_t qp_access, uint32_t mr_access) {
      Bench bench;
      bench.qp.Attributes().access = qp_access;
      const Buffer target(bench.node.keys, 8, mr_access);
      wire::Packet request = bench.Packet(operation, 0);
      request.rkey = target.Key();
      bench.Deliver(request);
      return bench.Sent();
    };
    EXPECT_EQ(reply(flag, flag), answer);
    EXPECT_EQ(reply(kAllAccess & ~flag, flag), "NAK_INVALID 0") << answer;
    EXPECT_EQ(reply(flag, kAllAccess & ~flag), "NAK_ACCESS 0") << answer;
  }
}

TEST(ResponderChecksTest, BrokenMessagesAreInvalid) {
  const auto reply = [](wire::Position position, size_t payload, uint32_t length) {
    Bench bench;
    wire::Packet write = bench.Packet(kWrite, 0, position);
    write.payload = Bench::Payload(payload);
    write.length = length;
    bench.Deliver(write);
    EXPECT_EQ(bench.memory.Word(), 0);
    return bench.Sent();
  };
  EXPECT_EQ(reply(kMiddle, 256, 0), "NAK_INVALID 0");
  EXPECT_EQ(reply(kFirst, 252, 600), "NAK_INVALID 0");
  EXPECT_EQ(reply(kFirst, 256, 256), "NAK_INVALID 0");
  EXPECT_EQ(reply(kOnly, 260, 260), "NAK_INVALID 0");
  EXPECT_EQ(reply(kOnly, 16, 8), "NAK_INVALID 0");
  EXPECT_EQ(reply(kOnly, 8, 16), "NAK_INVALID 0");
}

TEST(ResponderChecksTest, OperationThatTheProfileLacksIsInvalid) {
  for (const auto operation : {kWrite, kRead, kCompareSwap, kFetchAdd, kFlush, kAtomicWrite}) {
    Bench bench;
    const OperationInfo& info = InfoOf(*bench.Packet(operation, 0).opcode);
    bench.node.profile.Remove(info.needs);

    bench.Deliver(bench.Packet(operation, -1));  // Nor does it get in as a duplicate.
    bench.Deliver(bench.Packet(operation, 0));

    EXPECT_EQ(bench.Sent(), "NAK_INVALID 0") << info.name;
  }
}

TEST_F(ResponderTest, AcknowledgesAMessageThatHasNotAskedForIt) {
  wire::Packet write = Packet(wire::Operation::kWrite, 0);
  write.ack_request = false;
  Deliver(write);
  Deliver(write);
  EXPECT_EQ(Sent(), "ACK 0, ACK 0");
}

TEST_F(ResponderTest, OnlyAFlushOfNoBytesHasItsKeyChecked) {
  int number = 0;
  for (const auto operation : {kWrite, kRead, kFlush}) {
    wire::Packet request = Packet(operation, number++);
    request.rkey = request.length = 0;
    request.payload = {};
    Deliver(request);
  }
  EXPECT_EQ(Sent(), "ACK 0, READ_RESPONSE_ONLY 1, NAK_ACCESS 2");
}

TEST_F(ResponderTest, FlushOfNoPlacementNeedsNoFlagAndNoResources) {
  qp.Attributes().access = qp.Attributes().max_dest_rd_atomic = 0;
  wire::Packet flush = Packet(kFlush, 0);
  flush.placement = 0;

  Deliver(flush);

  EXPECT_EQ(Sent(), "READ_RESPONSE_ONLY 0");
}

TEST_F(ResponderTest, WholeMrFlushIgnoresItsRangeAndPersistsMoreThan4GiB) {
  // Nothing touches the region, so it need not exist.
  const memory::UserRange huge{0x10000, (size_t{5} << 30) + 1};
  wire::Packet flush = PersistentFlush(0);
  flush.rkey = static_cast<uint32_t>(node.keys.Add({kDomain, huge, 0, kAllAccess}));
  flush.selectivity = wire::kSelectRegion;

  Deliver(flush);

  EXPECT_EQ(Sent(), "READ_RESPONSE_ONLY 0");
  ASSERT_EQ(persisted_.size(), 1);
  EXPECT_EQ(persisted_[0].start, huge.start);
  EXPECT_EQ(persisted_[0].size, huge.size);
}

TEST_F(ResponderTest, SlowFlushAnswersRetriesAndHoldsBackLaterRequests) {
  qp.persist_delay = [] { return 10s; };
  Deliver(PersistentFlush(0));
  Deliver(Packet(kAtomicWrite, 1));
  clock.RunFor(9s);
  EXPECT_EQ(Sent(), "");

  Deliver(PersistentFlush(0));
  EXPECT_EQ(Sent(), "ACK -1");
  EXPECT_EQ(memory.Word(), 0);

  clock.RunFor(1s);
  EXPECT_EQ(Sent(), "READ_RESPONSE_ONLY 0, READ_RESPONSE_ONLY 1");
  EXPECT_EQ(memory.Word(), kPayloadWord);
}

TEST_F(ResponderTest, OneReadMoreThanItHasResourcesForIsInvalid) {
  qp.Attributes().max_dest_rd_atomic = 2;
  wire::Packet read = Packet(kRead, 0);
  read.resources_taken = 2;
  Deliver(read);  // From a stranger, those bits are reserved.
  qp.Attributes().peer_on_fabric = true;
  for (const int number : {1, 2}) {
    read.psn = PsnOf(number);
    read.resources_taken = number;
    Deliver(read);
  }
  EXPECT_EQ(Sent(), "READ_RESPONSE_ONLY 0, READ_RESPONSE_ONLY 1, NAK_INVALID 2");
}

TEST_F(ResponderTest, FlushFailsIfTheDiskDoes) {
  qp.persist = [](memory::UserRange) { return memory::Persisted::kIoError; };
  Deliver(PersistentFlush(0));
  EXPECT_EQ(Sent(), "NAK_OPERATION 0");
  EXPECT_EQ(qp.events, std::vector{AsyncEvent::kQpFatal});
}

TEST_F(ResponderTest, FlushOfAFailedQpIsNeverAnswered) {
  qp.persist_delay = [] { return 1s; };
  Deliver(PersistentFlush(0));
  qp.MoveToError();
  clock.RunFor(2s);
  EXPECT_EQ(Sent(), "");
}

TEST_F(ResponderTest, RepeatedFlushIsAnsweredAgain) {
  Deliver(PersistentFlush(0));
  Deliver(PersistentFlush(0));
  EXPECT_EQ(Sent(), "READ_RESPONSE_ONLY 0, READ_RESPONSE_ONLY 0");
  EXPECT_EQ(persisted_.size(), 1);
}

TEST_F(ResponderTest, RepeatedStoresAreAnsweredButNotStoredAgain) {
  Deliver(Packet(kAtomicWrite, 0));
  Deliver(Packet(kWrite, 1));
  ASSERT_EQ(Sent(), "READ_RESPONSE_ONLY 0, ACK 1");
  std::ranges::fill(memory.Bytes().first(8), std::byte{0});

  Deliver(Packet(kAtomicWrite, 0));
  Deliver(Packet(kWrite, 1));

  EXPECT_EQ(Sent(), "READ_RESPONSE_ONLY 0, ACK 1");
  EXPECT_EQ(memory.Word(), 0);
}

TEST_F(ResponderTest, RepeatedAtomicsReturnWhatTheyFirstDid) {
  for (const int number : {0, 1, 2, 1, 0, 2}) {
    Deliver(Packet(kFetchAdd, number));
    EXPECT_EQ(TakeSent().at(0).Parsed().original, number);
  }
  EXPECT_EQ(memory.Word(), 3);
}

TEST_F(ResponderTest, StaleReadOfADeregisteredMrLeavesTheQpAlive) {
  Deliver(Packet(kRead, 0));
  node.keys.Remove(memory::Key{memory.Key()});
  Deliver(Packet(kRead, 0));
  EXPECT_EQ(Sent(), "READ_RESPONSE_ONLY 0, NAK_ACCESS 0");
  EXPECT_FALSE(qp.Failed());
}

TEST_F(ResponderTest, EachGapGetsOneNak) {
  for (const int number : {1, 2, 3, 0, 2, 3}) Deliver(Packet(kWrite, number));
  EXPECT_EQ(Sent(), "NAK_SEQUENCE 0, ACK 0, NAK_SEQUENCE 1");
}

TEST_F(ResponderTest, SendWithoutAReceiveGetsAnRnrNakWithTheQpsTimer) {
  qp.Attributes().min_rnr_timer = 21;
  Deliver(Packet(kSend, 0));
  const wire::Syndrome syndrome = TakeSent().at(0).Parsed().syndrome;
  EXPECT_EQ(syndrome.kind, wire::AckKind::kNotReady);
  EXPECT_EQ(syndrome.detail, 21);

  PostReceive(0, 8);
  Deliver(Packet(kSend, 0));
  EXPECT_EQ(Sent(), "ACK 0");
  EXPECT_EQ(Received(), "0 SUCCESS");
}

TEST_F(ResponderTest, ShortReceiveTakesTheBlameAndTheNakIsRepeated) {
  PostReceive(0, 7);
  PostReceive(1, 8);

  for (const int number : {0, 1, 0}) Deliver(Packet(kSend, number));

  EXPECT_EQ(Sent(), "NAK_INVALID 0, NAK_INVALID 0");
  EXPECT_EQ(Received(), "0 LOC_LEN_ERR, 1 WR_FLUSH_ERR");
  EXPECT_TRUE(qp.events.empty());
}

TEST_F(ResponderTest, HalfFilledReceiveIsFlushedFirst) {
  PostReceive(0, 1000);
  PostReceive(1, 1000);
  Deliver(Packet(kSend, 0, kFirst));
  qp.MoveToError();
  EXPECT_EQ(Received(), "0 WR_FLUSH_ERR, 1 WR_FLUSH_ERR");
}

TEST_F(ResponderTest, ReceiveThatClaimsTooManySgesFails) {
  qp.ReceiveRing().Vacant<rxe_recv_wqe>().dma.num_sge = UINT32_MAX;
  qp.ReceiveRing().Push();
  Deliver(Packet(kSend, 0));
  EXPECT_EQ(Sent(), "NAK_OPERATION 0");
  EXPECT_EQ(Received(), "0 LOC_QP_OP_ERR");
}

TEST_F(ResponderTest, FirstRequestInRtrRaisesOneEvent) {
  qp.Attributes().state = kabi::QpState::kRtr;
  Deliver(Packet(kWrite, 0));
  Deliver(Packet(kWrite, 1));
  EXPECT_EQ(qp.events, std::vector{AsyncEvent::kCommunicationEstablished});
}

TEST_F(ResponderTest, ForeignLongReadIsStreamedWhileLaterRequestsWait) {
  constexpr int kPackets = kMemorySize / kMtu;
  Random(1).Fill(memory.Bytes());
  const Data before(memory.Bytes().begin(), memory.Bytes().end());
  wire::Packet read = Packet(kRead, 0);
  read.length = kMemorySize;
  wire::Packet write = Packet(kWrite, kPackets);
  write.address = memory.Iova(kMemorySize - 8);

  Deliver(read);
  Deliver(write);

  Data streamed;
  for (int number = 0; number < kPackets; Wait()) {
    std::vector<Datagram> burst = TakeSent();
    ASSERT_FALSE(burst.empty());
    ASSERT_LT(burst.size() * (kMtu + Peer::kPacketOverhead), kSocketBuffer);
    for (const Datagram& datagram : burst) {
      const wire::Packet response = datagram.Parsed();
      ASSERT_EQ(response.psn, PsnOf(number));
      ASSERT_EQ(response.opcode->position, wire::PositionOf(number == 0, number == kPackets - 1));
      streamed.insert(streamed.end(), response.payload.begin(), response.payload.end());
      ++number;
    }
  }
  EXPECT_TRUE(streamed == before);
  EXPECT_EQ(Sent(), "ACK 4096");
  EXPECT_EQ(memory.Word(kMemorySize - 8), kPayloadWord);
}

TEST(ResponderMemoryTest, ProtectedPagesGiveAnAccessError) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer does atomics under a lock, which a fault leaves held";
#endif
  for (const auto operation : {kWrite, kRead, kCompareSwap, kFetchAdd, kAtomicWrite}) {
    Bench bench;
    const Mapping page = Mapping::Private(8).value();
    ASSERT_EQ(mprotect(page.Bytes().data(), 8, PROT_NONE), 0);
    const memory::UserRange range{reinterpret_cast<uintptr_t>(page.Bytes().data()), 8};
    wire::Packet request = bench.Packet(operation, 0);
    request.rkey =
        static_cast<uint32_t>(bench.node.keys.Add({kDomain, range, request.address, kAllAccess}));

    bench.Deliver(request);

    EXPECT_EQ(bench.Sent(), "NAK_ACCESS 0") << request.opcode->name;
  }
}

}  // namespace
}  // namespace urxe::transport::sim
