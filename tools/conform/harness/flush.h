// FLUSH under the names that rdma-core 45 gave it, whichever verbs.h is installed.
#pragma once

#include <infiniband/verbs.h>

// Define this to build against verbs.h alone.
#ifndef URXE_TEST_PLAIN_VERBS
#include <infiniband/urxedv.h>

namespace urxe::test {

// NOLINTBEGIN(readability-identifier-naming)
inline constexpr int IBV_ACCESS_FLUSH_GLOBAL = URXEDV_ACCESS_FLUSH_GLOBAL;
inline constexpr int IBV_ACCESS_FLUSH_PERSISTENT = URXEDV_ACCESS_FLUSH_PERSISTENT;
inline constexpr int IBV_QP_EX_WITH_FLUSH = URXEDV_QP_EX_WITH_FLUSH;
inline constexpr int IBV_FLUSH_GLOBAL = URXEDV_FLUSH_GLOBAL;
inline constexpr int IBV_FLUSH_PERSISTENT = URXEDV_FLUSH_PERSISTENT;
inline constexpr int IBV_FLUSH_RANGE = URXEDV_FLUSH_RANGE;
inline constexpr int IBV_FLUSH_MR = URXEDV_FLUSH_MR;
inline constexpr auto IBV_WR_FLUSH = static_cast<ibv_wr_opcode>(14);
inline constexpr auto IBV_WC_FLUSH = URXEDV_WC_FLUSH;
static constexpr auto* ibv_wr_flush = &urxedv_wr_flush;
// NOLINTEND(readability-identifier-naming)

}  // namespace urxe::test
#endif  // URXE_TEST_PLAIN_VERBS
