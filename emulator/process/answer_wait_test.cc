#include "emulator/process/answer_wait.h"

#include <gtest/gtest.h>

namespace urxe::process {
namespace {

using namespace std::chrono_literals;

// A program that completes a request, and gets a WRITE after `delay`. Returns how long it has
// waited.
Duration Exchange(AnswerWait& wait, Duration delay) {
  const Time start(1s);
  wait.OnCompleted(start);
  if (!wait.IsWaiting(start)) {
    wait.OnMissed();
    return {};
  }
  if (wait.IsWaiting(start + delay)) {
    wait.OnRequest(/*one_sided=*/true, start + delay);
    return delay;
  }
  wait.OnMissed();
  return AnswerWait::kLongest;
}

TEST(AnswerWaitTest, OnlyAProgramThatHasMissedAnAnswerWaits) {
  AnswerWait target;
  target.OnMissed();
  EXPECT_FALSE(target.IsOn());

  AnswerWait initiator;
  initiator.OnCompleted(Time(1s));
  EXPECT_FALSE(initiator.IsWaiting(Time(1s)));
  initiator.OnMissed();
  EXPECT_TRUE(initiator.IsOn());
}

TEST(AnswerWaitTest, GoesOnWhileAnswersArePrompt) {
  AnswerWait wait;
  Exchange(wait, 5us);
  for (int i = 0; i < 1000; ++i) ASSERT_EQ(Exchange(wait, 5us), 5us);
}

TEST(AnswerWaitTest, CostsLittleWhereAnswersAreLate) {
  constexpr int kExchanges = 100'000;
  for (const Duration delay : {Duration(50us), Duration(1ms)}) {
    AnswerWait wait;
    Duration waited{};
    for (int i = 0; i < kExchanges; ++i) waited += Exchange(wait, delay);
    EXPECT_LT(waited / kExchanges, 1us);
  }
}

TEST(AnswerWaitTest, ASendEndsTheWait) {
  AnswerWait wait;
  Exchange(wait, 5us);
  wait.OnCompleted(Time(2s));
  ASSERT_TRUE(wait.IsWaiting(Time(2s)));

  wait.OnRequest(/*one_sided=*/false, Time(2s));

  EXPECT_FALSE(wait.IsWaiting(Time(2s)));
}

}  // namespace
}  // namespace urxe::process
