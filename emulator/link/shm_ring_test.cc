#include "emulator/link/shm_ring.h"

#include <sys/mman.h>

#include <algorithm>
#include <deque>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include "emulator/os/fd.h"

namespace urxe::link {
namespace {

using Data = std::vector<std::byte>;

class ShmRingTest : public testing::Test, protected Listener {
 protected:
  ShmRingTest() {
    EXPECT_TRUE(Resize(*file_, sizeof(ShmRing)));
    memory_ = Map();
    memory_.As<ShmRing>().salt = 0x1234'5678'9abc'def1;
  }

  Mapping Map() const { return Mapping::Shared(*file_, 0, sizeof(ShmRing)).value(); }

  Data AnyPacket() {
    Data packet(wire::kBthSize + random_() % (wire::kMaxPacketSize - wire::kBthSize + 1),
                static_cast<std::byte>(random_()));
    return packet;
  }

  void OnFrame(const Frame& frame) override {
    route_ = frame.route;
    damaged_ = frame.damaged;
    received_.emplace_back(frame.packet.begin(), frame.packet.end());
  }

  const Fd file_{memfd_create("ring", 0)};
  Mapping memory_;
  std::mt19937_64 random_;
  std::deque<Data> received_;
  wire::Route route_;
  bool damaged_ = false;
};

TEST_F(ShmRingTest, KeepsPacketsWholeAndInOrderOverManyLaps) {
  RingWriter writer(Map());
  RingReader reader(Map());
  std::deque<Data> sent;

  for (int round = 0; round < 100; ++round) {
    for (size_t count = random_() % 400; count > 0 && !writer.Buffer().empty(); --count)
      writer.Write({.packet = sent.emplace_back(AnyPacket())});
    reader.Read(*this, random_() % ShmRing::kCapacity);
    for (; !received_.empty(); received_.pop_front(), sent.pop_front())
      ASSERT_TRUE(received_.front() == sent.front());
  }

  reader.Read(*this, ShmRing::kCapacity);
  EXPECT_TRUE(received_ == sent);
  EXPECT_EQ(writer.Waiting().used, 0);
}

TEST_F(ShmRingTest, CarriesTheRouteAndTheDamage) {
  RingWriter writer(Map());
  RingReader reader(Map());
  const wire::Route route{wire::Address::LoopbackV4(), wire::Address::LoopbackV6(), 0x28, 3};

  writer.Write({.route = route, .packet = AnyPacket(), .damaged = true});

  ASSERT_TRUE(reader.Read(*this, 1));
  EXPECT_TRUE(route_ == route);
  EXPECT_TRUE(damaged_);
}

TEST_F(ShmRingTest, LosesWhatDoesNotFit) {
  RingWriter writer(Map());
  RingReader reader(Map());
  size_t fitting = 0;
  for (; !writer.Buffer().empty(); ++fitting) writer.Write({.packet = AnyPacket()});

  writer.Write({.packet = AnyPacket()});

  reader.Read(*this, 2 * ShmRing::kCapacity);
  EXPECT_EQ(received_.size(), fitting);
}

TEST_F(ShmRingTest, ReaderIsWokenOnceForEachSleep) {
  RingWriter writer(Map());
  EXPECT_FALSE(writer.HasReader());
  RingReader reader(Map());
  EXPECT_TRUE(writer.HasReader());

  for (int sleep = 0; sleep < 2; ++sleep) {
    ASSERT_TRUE(reader.Sleep());
    writer.Write({.packet = AnyPacket()});
    EXPECT_TRUE(writer.MustWake());
    EXPECT_TRUE(writer.MustWake());
    EXPECT_FALSE(reader.Sleep());
    reader.WakeUp();
    EXPECT_FALSE(writer.MustWake());
    reader.Read(*this, 1);
  }
}

TEST_F(ShmRingTest, ScribblesLeadNeitherEndAstray) {
  RingWriter writer(Map());
  auto& ring = memory_.As<ShmRing>();
  const uint64_t salt = ring.salt;
  for (int round = 0; round < 20; ++round) {
    ring.salt = salt;
    RingReader reader(Map());
    for (std::byte& byte : memory_.Bytes()) byte = static_cast<std::byte>(random_());
    for (uint64_t at = 0; at < ShmRing::kCapacity; at += ShmRing::kLine)
      ring.At(at).stamp = at ^ salt;

    EXPECT_TRUE(reader.Read(*this, 2 * ShmRing::kCapacity));
    writer.Write({.packet = AnyPacket()});

    EXPECT_LE(writer.Waiting().used, ShmRing::kCapacity);
    for (; !received_.empty(); received_.pop_front())
      ASSERT_LE(received_.front().size(), wire::kMaxTrainSize);
  }
}

}  // namespace
}  // namespace urxe::link
