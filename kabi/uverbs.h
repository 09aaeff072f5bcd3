// The commands of /dev/infiniband/uverbsN.
#ifndef URXE_KABI_UVERBS_H_
#define URXE_KABI_UVERBS_H_

#include <cstdint>

#include <rdma/ib_user_verbs.h>

namespace urxe::kabi {

inline constexpr uint32_t kUverbsMajor = 231;
inline constexpr uint32_t kFirstUverbsMinor = 192;

static_assert(sizeof(ib_uverbs_cmd_hdr) == 8);
static_assert(sizeof(ib_uverbs_ex_cmd_hdr) == 16);
static_assert(sizeof(ib_uverbs_wc) == 48);
static_assert(sizeof(ib_uverbs_modify_qp) == 112);
static_assert(sizeof(ib_uverbs_query_qp_resp) == 128);
static_assert(sizeof(ib_uverbs_query_device_resp) == 176);

}  // namespace urxe::kabi

#endif  // URXE_KABI_UVERBS_H_
