#include <random>
#include <set>

#include <gmock/gmock.h>

#include "emulator/check/snapshot.h"
#include "emulator/check/stacks.h"

namespace urxe::check {
namespace {

TEST(SnapshotTest, FindsAChangeAtAnyByteBeforeItIsSent) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    const uint32_t length = 1 + random() % (round % 30 == 0 ? 9 << 20 : 1 << (round % 16));
    std::vector<uint8_t> bytes(length);
    const auto start = reinterpret_cast<uintptr_t>(bytes.data());
    memory::KeyTable keys;
    const uint32_t key = Value(keys.Add({.memory = {start, length}, .iova = start}));
    const uint32_t cut = random() % length;
    const std::array<rxe_sge, 2> sges = {{{start, cut, key}, {start + cut, length - cut, key}}};
    const memory::LocalBuffer buffer(keys, {}, {}, sges);
    Snapshot snapshot(buffer, length);
    const uint32_t changed = random() % length;
    bytes[changed] ^= 1 << random() % 8;

    std::vector<Snapshot::Change> changes;
    for (uint64_t sent = 0; sent < length; sent += 1024) {
      if (const auto change = snapshot.Compare(buffer, sent + 1024)) {
        changes.push_back(*change);
        EXPECT_LE(sent, changed);
      }
      // What has been sent may be reused.
      if (sent < changed) ++bytes[sent];
    }

    ASSERT_EQ(changes.size(), 1) << round;
    EXPECT_LE(changes[0].first, changed);
    EXPECT_GE(changes[0].last, changed);
    EXPECT_LT(changes[0].last - changes[0].first, length <= 4096 ? 1 : 32768);
  }
}

// Each bit of `path` chooses between two calls that leave the stack equally deep.
[[gnu::noinline]] StackId Descend(Stacks& stacks, uint32_t path, int depth) {
  if (depth == 0) return stacks.Here();
  if ((path & 1) != 0) return Descend(stacks, path >> 1, depth - 1);
  return Descend(stacks, path / 2, depth - 1);
}

TEST(StacksTest, TellsApartStacksOfOneDepthAndKnowsThemAgain) {
  const auto log = std::make_unique<FindingLog>();
  Stacks stacks(*log);
  constexpr uint32_t kPaths = 64;
  std::vector<StackId> ids;
  for (uint32_t i = 0; i < 2 * kPaths; ++i) ids.push_back(Descend(stacks, i % kPaths, 6));

  EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), kPaths);
  EXPECT_TRUE(std::equal(ids.begin(), ids.begin() + kPaths, ids.begin() + kPaths));
}

TEST(SharedSetTest, KeepsOneSlotForAHashAndRefusesWhenFull) {
  SharedSet<int, 4> set{};
  for (int value = 0; value < 4; ++value)
    ASSERT_TRUE(set.Add(4 * value, [&](int& to) { to = value; }));

  EXPECT_THAT(set.At(set.Add(8, [](int& to) { to = -1; }).value_or(4)), testing::Pointee(2));
  EXPECT_EQ(set.Add(99, [](int& to) { to = -1; }), std::nullopt);
}

}  // namespace
}  // namespace urxe::check
