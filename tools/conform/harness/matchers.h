// Matchers and printers for what verbs return.
#pragma once

#include <cstdint>
#include <ostream>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <infiniband/verbs.h>

#include "tools/conform/harness/endpoint.h"
#include "tools/conform/harness/memory.h"

// Beside their types, where GoogleTest looks for them.
void PrintTo(ibv_wc_status status, std::ostream* out);
void PrintTo(ibv_event_type type, std::ostream* out);
void PrintTo(ibv_wr_opcode opcode, std::ostream* out);
void PrintTo(const ibv_wc& completion, std::ostream* out);
void PrintTo(const ibv_async_event& event, std::ostream* out);

namespace urxe::test {

testing::Matcher<const ibv_wc&> HasStatus(ibv_wc_status status);
testing::Matcher<const ibv_wc&> Completes(uint64_t id, ibv_wc_status status = IBV_WC_SUCCESS);
testing::Matcher<const ibv_wc&> Failed();  // Of its own fault: not flushed.
testing::Matcher<const ibv_wc&> Succeeded();
testing::Matcher<const ibv_wc&> Succeeded(ibv_wc_opcode opcode);
testing::Matcher<const ibv_wc&> Succeeded(ibv_wc_opcode opcode, size_t length);

testing::Matcher<const ibv_async_event&> IsEvent(ibv_event_type type, const Endpoint& endpoint);
testing::Matcher<const ibv_async_event&> IsEvent(ibv_event_type type, const Cq& cq);
testing::Matcher<const ibv_async_event&> IsEvent(ibv_event_type type, const Srq& srq);

// A provider may refuse to post a request that its device would fail with `status`.
void ExpectRefusedOrFailed(int post_error, const Endpoint& endpoint, ibv_wc_status status);

// For INSTANTIATE_TEST_SUITE_P.
std::string ApiName(const testing::TestParamInfo<Api>& test);
std::string TypeName(const testing::TestParamInfo<ibv_qp_type>& test);

// Names the first byte that differs.
testing::AssertionResult SameBytes(const Slice& actual, const Slice& expected);

}  // namespace urxe::test
