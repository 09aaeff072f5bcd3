// UC and UD under loss, pacing and bad input, which tests through verbs cannot bring about.

#include <algorithm>
#include <array>
#include <random>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "emulator/transport/sim/bench.h"

namespace urxe::transport::sim {
namespace {

using enum wire::Position;
using kabi::QpState;
using kabi::WrOpcode;
using testing::ElementsAre;
using wire::Operation;

class UcTest : public testing::Test, public Bench {
 protected:
  UcTest() : Bench(kabi::QpType::kUc) {}

  void Receive(uint64_t id) {
    const rxe_sge sge = memory.Sge(0, 4 * kMtu);
    qp.PostReceive(id, {&sge, 1});
  }

  // Lets this many packets leave, and the others from `kLater` on.
  void Allow(int packets) {
    qp.pace = [packets](Time now) mutable { return packets-- > 0 ? now : std::max(now, kLater); };
  }

  static constexpr Time kLater{std::chrono::seconds(1)};
};

TEST_F(UcTest, MessageWithAGapIsDroppedAndTheNextTakesItsReceive) {
  Receive(7);

  Deliver(Packet(Operation::kSend, 0, kFirst));
  Deliver(Packet(Operation::kSend, 2, kMiddle));
  Deliver(Packet(Operation::kSend, 3, kLast));
  EXPECT_EQ(Received(), "");

  Deliver(Packet(Operation::kSend, 9));
  ASSERT_EQ(qp.receive_completions.size(), 1);
  EXPECT_EQ(qp.receive_completions[0].completion.byte_len, 8);
  EXPECT_EQ(Received(), "7 SUCCESS");
  EXPECT_EQ(Sent(), "");
}

TEST(UcOrderingTest, CutOffMessageDoesNotLandOnTheNext) {
  const Data next(8, std::byte{1});
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Bench bench(kabi::QpType::kUc);
    bench.qp.ordering_seed = seed;
    Buffer relaxed(bench.node.keys, 4 * Bench::kMtu, kAllAccess | memory::kRelaxedAccess);
    for (int id = 0; id < 2; ++id) {
      bench.qp.PostReceive(id, std::array{relaxed.Sge(2 * Bench::kMtu * id, 2 * Bench::kMtu)});
    }
    // A whole message starts a hold, which those that follow join.
    bench.Deliver(bench.Packet(Operation::kSend, 0));
    bench.Deliver(bench.Packet(Operation::kSend, 1, kFirst));
    wire::Packet after_gap = bench.Packet(Operation::kSend, 3);
    after_gap.payload = next;
    bench.Deliver(after_gap);
    bench.clock.RunFor(std::chrono::seconds(1));

    EXPECT_EQ(bench.Received(), "0 SUCCESS, 1 SUCCESS");
    EXPECT_EQ(relaxed.Gather(std::array{relaxed.Sge(2 * Bench::kMtu, 8)}), next) << "seed " << seed;
  }
}

TEST_F(UcTest, WriteAfterACutOffSendLeavesItsReceiveAlone) {
  Receive(7);

  Deliver(Packet(Operation::kSend, 0, kFirst));
  Deliver(Packet(Operation::kWrite, 2));
  EXPECT_EQ(Received(), "");

  qp.MoveToError();
  EXPECT_EQ(Received(), "7 WR_FLUSH_ERR");
}

TEST_F(UcTest, RestOfAMessageThatFoundNoReceiveIsDroppedToo) {
  Deliver(Packet(Operation::kSend, 0, kFirst));
  Receive(7);
  Deliver(Packet(Operation::kSend, 1, kLast));

  EXPECT_EQ(Received(), "");
  EXPECT_EQ(qp.Counted(Counter::kOutOfBuffer), 1);
}

TEST_F(UcTest, RefusedWriteWithImmediateDataTakesNoReceive) {
  Receive(7);
  wire::Packet write = Packet(Operation::kWrite, 0, kOnly, wire::kImmediate);
  write.rkey ^= 1;

  Deliver(write);

  EXPECT_EQ(qp.ReceiveRing().Size(), 1);
}

TEST_F(UcTest, RequestCompletesOnlyWhenPacingHasLetAllOfItLeave) {
  Allow(2);

  Post(WrOpcode::kSend);
  Post(WrOpcode::kWrite, 2 * kMtu);
  EXPECT_EQ(Sent(), "SEND_ONLY 0, WRITE_FIRST 1");
  EXPECT_EQ(Completed(), "0 SUCCESS");

  Wait();
  EXPECT_EQ(clock.Now(), kLater);
  EXPECT_EQ(Sent(), "WRITE_LAST 2");
  EXPECT_EQ(Completed(), "1 SUCCESS");
}

TEST_F(UcTest, DrainingFinishesTheMessageThatHasBegunAndNoOther) {
  Allow(1);
  Post(WrOpcode::kWrite, 2 * kMtu);
  Post(WrOpcode::kSend);

  qp.Attributes().state = QpState::kSqd;
  qp.Attributes().draining = qp.Attributes().notify_drained = true;
  qp.RingDoorbell();
  EXPECT_THAT(qp.events, ElementsAre());

  Wait();
  EXPECT_EQ(Sent(), "WRITE_FIRST 0, WRITE_LAST 1");
  EXPECT_THAT(qp.events, ElementsAre(kabi::AsyncEvent::kSendQueueDrained));
}

TEST_F(UcTest, RegionThatGoesInTheMiddleOfAMessageFailsOnlyTheSendQueue) {
  Allow(1);
  Receive(7);
  Post(WrOpcode::kWrite, 2 * kMtu);
  Post(WrOpcode::kSend);

  node.keys.Remove(memory::Key{memory.Key()});
  clock.RunFor(kLater.time_since_epoch());

  EXPECT_EQ(Completed(), "0 LOC_PROT_ERR, 1 WR_FLUSH_ERR");
  EXPECT_EQ(Received(), "");
  EXPECT_EQ(qp.Attributes().state, QpState::kSqe);
}

TEST_F(UcTest, CqThatOverrunsWhileSqeFlushesItFlushesTheReceivesToo) {
  Receive(7);
  qp.Attributes().state = QpState::kSqe;
  qp.overrun_at = 1;

  Post(WrOpcode::kSend);

  EXPECT_EQ(Received(), "7 WR_FLUSH_ERR");
}

// The MR allows no remote access, and its window only writes to the middle third.
TEST(UnreliableBadInputTest, NoPacketReachesPastItsWindowOrItsReceive) {
  constexpr uint32_t kThird = 2 * Bench::kMtu;
  size_t written = 0;
  for (uint32_t seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    Bench bench(seed % 2 == 0 ? kabi::QpType::kUc : kabi::QpType::kUd);
    Buffer buffer(bench.node.keys, size_t{3} * kThird,
                  kabi::kAccessLocalWrite | kabi::kAccessMwBind);
    const memory::Key window = bench.node.keys.AddWindow(kDomain, kabi::WindowType::kTwo);
    ASSERT_TRUE(bench.node.keys.Bind({window, window, memory::Key{buffer.Key()},
                                      buffer.Iova(kThird), kThird, kabi::kAccessRemoteWrite},
                                     kDomain, 1));
    for (uint64_t id = 0; id < 20; ++id) {
      const rxe_sge sge = buffer.Sge(kThird, kThird);
      bench.qp.PostReceive(id, {&sge, 1});
    }

    for (int number = 0; number < 100; ++number) {
      const wire::Opcode* opcode =
          wire::OpcodeByCode(static_cast<uint8_t>(bench.qp.Service()) + random() % 12);
      if (opcode == nullptr) continue;
      const uint32_t size = random() % 2 == 0 ? Bench::kMtu : random() % (3 * kThird);
      bench.Deliver({.opcode = opcode,
                     .destination = wire::Qpn{1},
                     .psn = Bench::PsnOf(number + (random() % 8 == 0 ? 1 : 0)),
                     .address = buffer.Iova(random() % (3 * kThird)),
                     .rkey = random() % 4 == 0 ? buffer.Key() : Value(window),
                     .length = static_cast<uint32_t>(size + Bench::kMtu * (random() % 3)),
                     .payload = Bench::Payload(size)});
    }

    const auto changed = [&](size_t third) {
      return std::ranges::any_of(buffer.Bytes().subspan(third * kThird, kThird),
                                 [](std::byte byte) { return byte != std::byte{0}; });
    };
    ASSERT_TRUE(!changed(0) && !changed(2) && buffer.CanariesLive()) << "seed " << seed;
    written += changed(1) ? 1 : 0;
  }
  EXPECT_GT(written, 100);
}

}  // namespace
}  // namespace urxe::transport::sim
