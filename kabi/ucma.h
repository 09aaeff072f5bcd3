// The commands of /dev/infiniband/rdma_cm.
#ifndef URXE_KABI_UCMA_H_
#define URXE_KABI_UCMA_H_

// The kernel's socket structs yield to libc's only if libc's come first.
#include <netinet/in.h>

#include <cstdint>

#include <rdma/rdma_user_cm.h>

namespace urxe::kabi {

inline constexpr uint32_t kMiscMajor = 10;
inline constexpr uint32_t kRdmaCmMinor = 260;

enum class CmEvent : uint32_t {
  kAddressResolved = 0,
  kAddressError = 1,
  kRouteResolved = 2,
  kConnectRequest = 4,
  kConnectResponse = 5,
  kUnreachable = 7,
  kRejected = 8,
  kEstablished = 9,
  kDisconnected = 10,
  kTimeWaitExit = 15,
};

static_assert(sizeof(rdma_ucm_cmd_hdr) == 8);
static_assert(sizeof(rdma_ucm_conn_param) == 272);
static_assert(sizeof(rdma_ucm_event_resp) == 336);
static_assert(sizeof(rdma_ucm_query_route_resp) == 208);
static_assert(sizeof(ib_uverbs_qp_attr) == 144);

}  // namespace urxe::kabi

#endif  // URXE_KABI_UCMA_H_
