// Cases that end in each way, for testing the program around them.
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "tools/conform/case.h"

namespace urxe::conform {
namespace {

CASE(RiggedTest, Crashes, "ibv_poll_cq(3)", "It does not crash.") { raise(SIGSEGV); }

CASE(RiggedTest, Exits, "ibv_poll_cq(3)", "It does not exit.") { exit(0); }

CASE(RiggedTest, Fails, "ibv_poll_cq(3)", "It says <nothing> & succeeds.") {
  ADD_FAILURE() << "]]> \x1b[31m \xff";
}

CASE(RiggedTest, FailsAndThenSkips, "ibv_poll_cq(3)", "A skip hides no failure.") {
  ADD_FAILURE();
  Skip("too late");
}

CASE(RiggedTest, FailsInAChild, "ibv_poll_cq(3)", "A child's failure counts.") {
  Child child([](Channel&) { ADD_FAILURE() << "in the child"; });
  static_cast<void>(child.Wait());
}

CASE(RiggedTest, Hangs, "ibv_poll_cq(3)", "It does not hang.") { pause(); }

CASE(RiggedTest, Passes, "ibv_poll_cq(3)", "A new CQ is empty.") {
  EXPECT_FALSE(Cq(Device(), 1).Poll());
}

CASE(RiggedTest, SkipsInAChild, "ibv_poll_cq(3)", "A child's skip counts.") {
  Child([](Channel&) { Skip("the child says so"); }).Meet();
}

}  // namespace
}  // namespace urxe::conform
