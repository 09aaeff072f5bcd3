#include "emulator/process/poll_backoff.h"

#include <gtest/gtest.h>

namespace urxe::device {
namespace {

// The empty polls before a sender who shares the processor can run.
unsigned PollsUntilAYield(Patience& patience) {
  unsigned polls = 1;
  while (patience.Lasts(false)) ++polls;
  patience.Lasts(true);
  return polls;
}

unsigned YieldsUntilAPacket(Patience& patience, unsigned empty_polls) {
  unsigned yields = 0;
  for (unsigned i = 0; i < empty_polls; ++i) yields += patience.Lasts(false) ? 0 : 1;
  patience.Lasts(true);
  return yields;
}

TEST(PatienceTest, ASenderOnTheSameProcessorWaitsOnlyOnce) {
  Patience patience;
  EXPECT_EQ(PollsUntilAYield(patience), Patience::kPolls);

  for (int i = 0; i < 100; ++i) {
    EXPECT_TRUE(patience.Lasts(true));
    EXPECT_EQ(PollsUntilAYield(patience), 1);
  }
}

TEST(PatienceTest, ComesBackOnceTheSenderHasAProcessorOfItsOwn) {
  Patience patience;
  PollsUntilAYield(patience);

  EXPECT_EQ(YieldsUntilAPacket(patience, 10), 10);
  EXPECT_EQ(YieldsUntilAPacket(patience, 10), 0);
}

TEST(PatienceTest, ALongSilenceKeepsYieldingAndTeachesNothing) {
  Patience patience;

  EXPECT_EQ(YieldsUntilAPacket(patience, 1000), 1001 - Patience::kPolls);
  EXPECT_EQ(YieldsUntilAPacket(patience, 10), 0);
}

}  // namespace
}  // namespace urxe::device
