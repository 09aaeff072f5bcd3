#include "emulator/net/pacer.h"

#include <vector>

#include <gtest/gtest.h>

namespace urxe::net {
namespace {

class PacerTest : public testing::Test, public Backlogs {
 protected:
  static constexpr size_t kPayload = 4096;
  static constexpr uint32_t kTrueSize = 8448;  // Of such a packet, in the kernel's count.

  link::Backlog BacklogOf(uint32_t /*range*/) override { return socket_; }
  void Expect(uint32_t /*range*/, uint32_t bytes) override { expected_ += bytes; }
  void Measure(uint32_t /*range*/) override { ++measurements_; }

  // Sends until it must wait, and returns until when.
  Time Fill(Pacer& pacer, std::optional<uint32_t> range = 1) {
    Time clear_at;
    while ((clear_at = pacer.Reserve(range, kPayload, now_)) == now_) socket_.used += kTrueSize;
    return clear_at;
  }

  link::Backlog socket_{.capacity = 2 * 212'992};
  uint64_t expected_ = 0;
  int measurements_ = 0;
  Time now_{std::chrono::seconds(1)};
};

TEST_F(PacerTest, SeveralSendersLeaveRoomInASmallSocketUntilItIsRead) {
  std::vector<Pacer> senders(32, Pacer(*this, [] {}));
  for (Pacer& sender : senders) Fill(sender);
  EXPECT_GE(socket_.used, socket_.capacity / 4);
  EXPECT_LE(socket_.used, socket_.capacity);

  socket_.used = 0;
  EXPECT_EQ(senders[0].Reserve(1, kPayload, now_), now_);
}

TEST_F(PacerTest, ReceiverThatTakesNothingIsWaitedForOnlySoLong) {
  Pacer pacer(*this, [] {});
  const Time start = now_;
  while (socket_.used <= 2 * socket_.capacity) now_ = Fill(pacer);

  EXPECT_GE(now_ - start, Pacer::kLongestWait);
  EXPECT_LT(now_ - start, 2 * Pacer::kLongestWait);
}

TEST_F(PacerTest, SocketThatOthersKeepFullIsWaitedForWhileItIsRead) {
  Pacer pacer(*this, [] {});
  Fill(pacer);
  const Time end = now_ + 4 * Pacer::kLongestWait;
  for (uint32_t look = 0; now_ < end; ++look) {
    socket_.used = socket_.capacity / 2 + look % 5;
    const Time clear_at = pacer.Reserve(1, kPayload, now_);
    ASSERT_GT(clear_at, now_);
    now_ = clear_at;
  }
}

TEST_F(PacerTest, AnnouncesWhatItSendsAndAsksForAMeasurementOnlyAfterWaiting) {
  Pacer pacer(*this, [] {});
  Fill(pacer);
  EXPECT_GE(expected_ + kTrueSize, socket_.used);
  EXPECT_EQ(measurements_, 0);

  now_ += std::chrono::milliseconds(1);
  Fill(pacer);
  EXPECT_EQ(measurements_, 1);
}

TEST_F(PacerTest, OtherHostsGetAFixedRate) {
  Pacer pacer(*this, nullptr);
  for (const Time end = now_ + std::chrono::seconds(1); now_ < end;)
    now_ = Fill(pacer, std::nullopt);

  EXPECT_NEAR(static_cast<double>(socket_.used) / kTrueSize * kPayload, 240e6, 20e6);
}

}  // namespace
}  // namespace urxe::net
