// All that a file of cases needs. Its name is their area.
//
//   CASE(CqTest, AnEmptyQueueGivesNothing, "ibv_poll_cq(3)", "Polling an empty CQ returns 0.") {
//     EXPECT_FALSE(Cq(Device(), 1).Poll());
//   }
//
// Each case has a process of its own, which ends as skipped once it uses what the device lacks.
#pragma once

#include <functional>
#include <string>

// IWYU pragma: begin_exports
#include "tools/conform/harness/verbs.h"
#include "tools/conform/rule.h"
// IWYU pragma: end_exports

namespace urxe::conform {

using namespace test;  // NOLINT(google-build-using-namespace)

// Ends the case at once. If it has failed so far, it stays failed.
[[noreturn]] void Skip(const std::string& reason);

// For the macros. Always true.
bool StateRule(const std::string& suite, const std::string& name, Rule rule);

// For a row of a table. Call it before main. Always true.
bool AddCase(const std::string& suite, const std::string& name, Rule rule,
             std::function<void()> body, const char* file = __builtin_FILE());

}  // namespace urxe::conform

#define URXE_CASE(kind, suite, name, source, rule)               \
  static_assert(sizeof(rule) > 1, "a case states its rule");     \
  [[maybe_unused]] const bool kStated##suite##name =             \
      ::urxe::conform::StateRule(#suite, #name, {source, rule}); \
  kind(suite, name)

// GoogleTest's TEST, TEST_F and TEST_P. The suite does not start if one of those is used bare.
#define CASE(suite, name, source, rule) URXE_CASE(TEST, suite, name, source, rule)
#define CASE_F(suite, name, source, rule) URXE_CASE(TEST_F, suite, name, source, rule)
#define CASE_P(suite, name, source, rule) URXE_CASE(TEST_P, suite, name, source, rule)
