#include "emulator/process/busy_wait.h"

#include <gtest/gtest.h>

namespace urxe::process {
namespace {

// The empty passes that follow a packet, up to the sleep or to `most`.
int PassesAfterAPacket(BusyWait& busy_wait, int most = 1000) {
  int passes = 0;
  for (bool found = true; passes < most && busy_wait.ShouldSpin(found); found = false) ++passes;
  return passes;
}

TEST(BusyWaitTest, AnIdleEngineSleepsAtOnce) { EXPECT_FALSE(BusyWait().ShouldSpin(false)); }

TEST(BusyWaitTest, InVainItCostsLessThanAPassForEachPacket) {
  BusyWait busy_wait;
  EXPECT_EQ(PassesAfterAPacket(busy_wait), BusyWait::kPasses);

  int passes = 0;
  for (int i = 0; i < 1000; ++i) passes += PassesAfterAPacket(busy_wait);

  EXPECT_LT(passes, 1000);
}

TEST(BusyWaitTest, ComesBackOnceItPays) {
  BusyWait busy_wait;
  for (int i = 0; i < 1000; ++i) PassesAfterAPacket(busy_wait);

  for (int i = 0; i < BusyWait::kMostSkips; ++i) PassesAfterAPacket(busy_wait, 5);

  for (int i = 0; i < 100; ++i) EXPECT_EQ(PassesAfterAPacket(busy_wait, 5), 5);
}

}  // namespace
}  // namespace urxe::process
