// To repeat a seed, or to run more: bazel run //emulator/transport/sim:simulate -- FIRST COUNT
#include <gtest/gtest.h>

#include "emulator/transport/sim/scenario.h"

namespace urxe::transport::sim {
namespace {

TEST(SimulationTest, EachRequestTakesEffectOnceAndInOrderOrFailsRightly) {
  const auto traffic = Simulate(/*first_seed=*/0, /*seeds=*/3000);

  ASSERT_TRUE(traffic) << traffic.error();
  // Each seed has a loose bound of its own. Only their sum is steady enough for a tight one.
  EXPECT_LT(traffic->sent, 2 * traffic->needed);
}

TEST(SimulationTest, SeedRepeatsItsRun) {
  EXPECT_EQ(Simulate(0, 20).value().sent, Simulate(0, 20).value().sent);
}

}  // namespace
}  // namespace urxe::transport::sim
