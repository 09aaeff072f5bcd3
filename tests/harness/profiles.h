// Runs part of a test on the device that options of `urxe run` describe.
//
//   TEST(SrqTest, CanBeTakenAway) {
//     On("--without srq", [](const Pd& pd) { EXPECT_EQ(SrqError(pd), EOPNOTSUPP); });
//   }
#pragma once

#include <functional>
#include <set>
#include <string>

#include "tests/harness/harness.h"  // IWYU pragma: export

namespace urxe::test {

inline constexpr ibv_qp_cap kSmallQp = {
    .max_send_wr = 4, .max_recv_wr = 4, .max_send_sge = 1, .max_recv_sge = 1};
// What every device takes.
inline constexpr int kUnordered = kReadWrite | URXEDV_ACCESS_UNORDERED;

// Starts the current test again under `urxe run OPTIONS`, and there calls `body` with a PD of that
// device. A test may call this several times, and does nothing else to a device.
void On(const std::string& options, const std::function<void(const Pd&)>& body);

// The first word of each line that `urxe ARGUMENTS` prints. They may end in a pipeline.
std::set<std::string> FirstWordsOf(const std::string& arguments);

// Within a body: a PD of a second device, which is `full`.
Pd FullPd();

// A QP that asks for as little as can be, with ibv_wr_* only for `operations`.
Options Modest(const Pd& pd, ibv_qp_type type = IBV_QPT_RC, uint64_t operations = 0);
Pair ModestPair(const Pd& client, const Pd& server, ibv_qp_type type = IBV_QPT_RC);

// These make an object and destroy it. They return the errno of a refusal, or 0.
int QpError(const Pd& pd, ibv_qp_cap capacity = kSmallQp, ibv_qp_type type = IBV_QPT_RC);
int OperationsError(const Pd& pd, uint64_t operations);
int MrError(const Pd& pd, int access, size_t size = kPage);
int ImplicitMrError(const Pd& pd);
int CqError(const Pd& pd, int entries = 1);
int ExtendedCqError(const Pd& pd, uint64_t wc_flags = 0);
int SrqError(const Pd& pd, uint32_t entries = 1, uint32_t sges = 1);
int DmError(const Pd& pd, size_t size = 64);

ibv_ah* CreateAh(const Pd& pd);
ibv_qp* CreateQp(const Pd& pd, const Cq& cq, ibv_qp_cap capacity = kSmallQp,
                 ibv_qp_type type = IBV_QPT_RC);
ibv_srq* CreateSrq(const Pd& pd, uint32_t entries = 1, uint32_t sges = 1);

// Whether a SEND of `size` bytes arrives.
testing::AssertionResult Delivers(Pair& pair, size_t size = 100, unsigned flags = 0);

// The stock provider does not show send_ops_flags to the device, which therefore cannot refuse
// them.
inline int RefusalOfOperations() { return IsStockProvider() ? 0 : EOPNOTSUPP; }

// The device lacks what `request` asks for. With the stock provider, it is too late to refuse it.
void ExpectRefusedWhenPosted(Endpoint& endpoint, const Request& request);

// For INSTANTIATE_TEST_SUITE_P, whose names cannot hold dashes or dots.
std::string Identifier(std::string name);

}  // namespace urxe::test
