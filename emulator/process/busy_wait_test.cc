#include "emulator/process/busy_wait.h"

#include <gtest/gtest.h>

namespace urxe::device {
namespace {

// The empty passes that follow a packet, up to the sleep or to `most`.
int PassesAfterAPacket(Lingering& lingering, int most = 1000) {
  int passes = 0;
  for (bool found = true; passes < most && lingering.GoesOn(found); found = false) ++passes;
  return passes;
}

TEST(LingeringTest, AnIdleEngineSleepsAtOnce) { EXPECT_FALSE(Lingering().GoesOn(false)); }

TEST(LingeringTest, InVainItCostsLessThanAPassForEachPacket) {
  Lingering lingering;
  EXPECT_EQ(PassesAfterAPacket(lingering), Lingering::kPasses);

  int passes = 0;
  for (int i = 0; i < 1000; ++i) passes += PassesAfterAPacket(lingering);

  EXPECT_LT(passes, 1000);
}

TEST(LingeringTest, ComesBackOnceItPays) {
  Lingering lingering;
  for (int i = 0; i < 1000; ++i) PassesAfterAPacket(lingering);

  for (int i = 0; i < Lingering::kMostSkips; ++i) PassesAfterAPacket(lingering, 5);

  for (int i = 0; i < 100; ++i) EXPECT_EQ(PassesAfterAPacket(lingering, 5), 5);
}

}  // namespace
}  // namespace urxe::device
