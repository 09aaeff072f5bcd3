#include <gtest/gtest.h>

#include "emulator/profile/names.h"
#include "emulator/profile/operation.h"
#include "emulator/transport/sim/scenario.h"

namespace urxe::transport::sim {
namespace {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr uint64_t kSeeds = 500;
#else
constexpr uint64_t kSeeds = 10'000;
#endif

void ExpectEveryOpcodeAndFault(Tally& tally) {
  using enum kabi::QpType;
  for (const kabi::QpType type : {kRc, kXrcSend, kUc, kUd}) {
    for (const OperationInfo& operation : kOperations) {
      if (!operation.RunsOn(type)) continue;
      const std::string name = fmt::format("{} {}", Name(type), operation.name);
      EXPECT_GT(tally[name], 0) << name;
    }
  }
  for (const char* name : {"drop", "duplicate", "reorder", "corrupt", "delay", "overflow",
                           "partition", "stall", "slow disk", "late receive", "injected status",
                           "ordering", "RETRY_EXC_ERR", "RNR_RETRY_EXC_ERR"}) {
    EXPECT_GT(tally[name], 0) << name;
  }
}

TEST(SimulationTest, EachRequestTakesEffectOnceAndInOrderOrFailsRightly) {
  Tally tally;
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    const auto passed = Simulate(seed, tally);
    ASSERT_TRUE(passed) << passed.error();
  }

  ExpectEveryOpcodeAndFault(tally);
  // Each seed has a loose bound of its own. Only their sum is steady enough for a tight one.
  EXPECT_LT(tally["packets sent"], 2 * tally["packets needed"]);
}

TEST(SimulationTest, SeedRepeatsItsRun) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Tally first;
    Tally second;
    ASSERT_TRUE(Simulate(seed, first) && Simulate(seed, second));
    EXPECT_EQ(first, second) << "seed " << seed;
  }
}

}  // namespace
}  // namespace urxe::transport::sim
