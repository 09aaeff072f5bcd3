// The commands of /dev/infiniband/uverbsN.
#pragma once

#include <cstdint>

// Many structs end in `driver_data[]`, and C++ lets nothing hold those as a member. This makes it
// `driver_data[0]`, and gives the brackets to an alias.
// NOLINTNEXTLINE(readability-identifier-naming)
#define driver_data \
  driver_data[0];   \
  using Unused = char
#include <rdma/ib_user_verbs.h>
#undef driver_data

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

namespace urxe::kabi {

inline constexpr uint32_t kUverbsMajor = 231;
inline constexpr uint32_t kFirstUverbsMinor = 192;

static_assert(sizeof(ib_uverbs_cmd_hdr) == 8);
static_assert(sizeof(ib_uverbs_ex_cmd_hdr) == 16);
static_assert(sizeof(ib_uverbs_ioctl_hdr) == 24);
static_assert(sizeof(ib_uverbs_attr) == 16);
static_assert(sizeof(ib_uverbs_wc) == 48);
static_assert(sizeof(ib_uverbs_modify_qp) == 112);
static_assert(sizeof(ib_uverbs_query_qp_resp) == 128);
static_assert(sizeof(ib_uverbs_query_device_resp) == 176);

}  // namespace urxe::kabi
