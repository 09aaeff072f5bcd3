#include "emulator/process/poll_backoff.h"

#include <gtest/gtest.h>

namespace urxe::process {
namespace {

// The empty polls before a sender who shares the processor can run.
unsigned PollsUntilAYield(PollBackoff& backoff) {
  unsigned polls = 1;
  while (backoff.KeepsCpu(false)) ++polls;
  backoff.KeepsCpu(true);
  return polls;
}

unsigned YieldsUntilAPacket(PollBackoff& backoff, unsigned empty_polls) {
  unsigned yields = 0;
  for (unsigned i = 0; i < empty_polls; ++i) yields += backoff.KeepsCpu(false) ? 0 : 1;
  backoff.KeepsCpu(true);
  return yields;
}

TEST(PollBackoffTest, ASenderOnTheSameProcessorWaitsOnlyOnce) {
  PollBackoff backoff;
  EXPECT_EQ(PollsUntilAYield(backoff), PollBackoff::kPolls);

  for (int i = 0; i < 100; ++i) {
    EXPECT_TRUE(backoff.KeepsCpu(true));
    EXPECT_EQ(PollsUntilAYield(backoff), 1);
  }
}

TEST(PollBackoffTest, ComesBackOnceTheSenderHasAProcessorOfItsOwn) {
  PollBackoff backoff;
  PollsUntilAYield(backoff);

  EXPECT_EQ(YieldsUntilAPacket(backoff, 10), 10);
  EXPECT_EQ(YieldsUntilAPacket(backoff, 10), 0);
}

TEST(PollBackoffTest, ALongSilenceKeepsYieldingAndTeachesNothing) {
  PollBackoff backoff;

  EXPECT_EQ(YieldsUntilAPacket(backoff, 1000), 1001 - PollBackoff::kPolls);
  EXPECT_EQ(YieldsUntilAPacket(backoff, 10), 0);
}

}  // namespace
}  // namespace urxe::process
