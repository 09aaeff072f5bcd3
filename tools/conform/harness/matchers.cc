#include "tools/conform/harness/matchers.h"

#include <algorithm>
#include <cstring>

void PrintTo(ibv_wc_status status, std::ostream* out) { *out << ibv_wc_status_str(status); }

void PrintTo(ibv_event_type type, std::ostream* out) { *out << ibv_event_type_str(type); }

void PrintTo(ibv_wr_opcode opcode, std::ostream* out) { *out << urxe::test::NameOf(opcode); }

void PrintTo(const ibv_wc& completion, std::ostream* out) {
  *out << "{wr_id " << completion.wr_id << ", " << ibv_wc_status_str(completion.status)
       << ", opcode " << completion.opcode << ", " << completion.byte_len << " bytes, flags "
       << completion.wc_flags << "}";
}

void PrintTo(const ibv_async_event& event, std::ostream* out) { PrintTo(event.event_type, out); }

namespace urxe::test {
namespace {

using testing::AllOf;
using testing::Field;
using testing::Matcher;

MATCHER_P2(IsEventOn, type, object,
           std::string(ibv_event_type_str(type)) + " on " + testing::PrintToString(object)) {
  const void* element = arg.element.qp;  // Every kind of element is a pointer.
  return arg.event_type == type && element == object;
}

}  // namespace

Matcher<const ibv_wc&> HasStatus(ibv_wc_status status) {
  return Field("status", &ibv_wc::status, status);
}

Matcher<const ibv_wc&> Completes(uint64_t id, ibv_wc_status status) {
  return AllOf(Field("wr_id", &ibv_wc::wr_id, id), HasStatus(status));
}

Matcher<const ibv_wc&> Failed() {
  return testing::Not(testing::AnyOf(HasStatus(IBV_WC_SUCCESS), HasStatus(IBV_WC_WR_FLUSH_ERR)));
}

Matcher<const ibv_wc&> Succeeded() { return HasStatus(IBV_WC_SUCCESS); }

Matcher<const ibv_wc&> Succeeded(ibv_wc_opcode opcode) {
  return AllOf(Succeeded(), Field("opcode", &ibv_wc::opcode, opcode));
}

Matcher<const ibv_wc&> Succeeded(ibv_wc_opcode opcode, size_t length) {
  return AllOf(Succeeded(opcode), Field("byte_len", &ibv_wc::byte_len, length));
}

Matcher<const ibv_async_event&> IsEvent(ibv_event_type type, const Endpoint& endpoint) {
  return IsEventOn(type, static_cast<const void*>(endpoint.qp()));
}

Matcher<const ibv_async_event&> IsEvent(ibv_event_type type, const Cq& cq) {
  return IsEventOn(type, static_cast<const void*>(cq.get()));
}

Matcher<const ibv_async_event&> IsEvent(ibv_event_type type, const Srq& srq) {
  return IsEventOn(type, static_cast<const void*>(srq.get()));
}

void ExpectRefusedOrFailed(int post_error, const Endpoint& endpoint, ibv_wc_status status) {
  if (post_error == 0) {
    EXPECT_THAT(endpoint.NextCompletion(), HasStatus(status));
  } else {
    EXPECT_THAT(post_error, testing::AnyOf(EINVAL, EOPNOTSUPP, EPERM));
  }
}

std::string ApiName(const testing::TestParamInfo<Api>& test) { return NameOf(test.param); }

std::string TypeName(const testing::TestParamInfo<ibv_qp_type>& test) { return NameOf(test.param); }

testing::AssertionResult SameBytes(const Slice& actual, const Slice& expected) {
  if (actual.size != expected.size) {
    return testing::AssertionFailure() << actual.size << " bytes instead of " << expected.size;
  }
  if (memcmp(actual.data, expected.data, actual.size) == 0) return testing::AssertionSuccess();
  const auto [ours, theirs] = std::mismatch(actual.data, actual.data + actual.size, expected.data);
  return testing::AssertionFailure() << "byte " << ours - actual.data << " of " << actual.size
                                     << " is " << int{*ours} << " instead of " << int{*theirs};
}

}  // namespace urxe::test
