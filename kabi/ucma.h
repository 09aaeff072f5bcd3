// The commands of /dev/infiniband/rdma_cm.
#pragma once

// The kernel's socket structs yield to libc's only if libc's come first.
#include <netinet/in.h>

#include <array>
#include <cstdint>

#include <rdma/rdma_user_cm.h>

namespace urxe::kabi {

inline constexpr uint32_t kMiscMajor = 10;
inline constexpr uint32_t kRdmaCmMinor = 260;

// The Q_Key of UD ids and of their groups.
inline constexpr uint32_t kCmQkey = 0x01234567;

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
  kDeviceRemoval = 11,
  kMulticastJoin = 12,
  kTimeWaitExit = 15,
};

// sockaddr_ib. Here and in a path, numbers are big-endian, except the family.
struct InfiniBandAddress {
  uint16_t family = AF_IB;
  uint16_t pkey;
  uint32_t flow_info;
  std::array<uint8_t, 16> gid;
  uint64_t service_id;  // Its last two bytes are the port.
  uint64_t service_id_mask;
  uint64_t scope;
};

// A path record as a subnet administrator sends it.
struct PackedPath {
  uint64_t service_id;
  std::array<uint8_t, 16> dgid;
  std::array<uint8_t, 16> sgid;
  uint16_t dlid;
  uint16_t slid;
  uint32_t flow_label_and_hop_limit;
  uint8_t traffic_class;
  uint8_t reversible;  // The top bit.
  uint16_t pkey;
  uint16_t service_level;
  // Each of these three has a selector in its top two bits.
  uint8_t mtu;
  uint8_t rate;
  uint8_t packet_life_time;
  std::array<uint8_t, 7> rest;
};

// rdma_ucm_query_path_resp with one ib_path_rec_data.
struct OnePathResponse {
  uint32_t count = 1;
  uint32_t reserved;
  uint32_t flags = IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL;
  uint32_t reserved_too;
  PackedPath path;
};

static_assert(sizeof(InfiniBandAddress) == 48);
static_assert(sizeof(OnePathResponse) ==
              sizeof(rdma_ucm_query_path_resp) + sizeof(ib_path_rec_data));
static_assert(sizeof(rdma_ucm_cmd_hdr) == 8);
static_assert(sizeof(rdma_ucm_conn_param) == 272);
static_assert(sizeof(rdma_ucm_event_resp) == 336);
static_assert(sizeof(rdma_ucm_query_route_resp) == 208);
static_assert(sizeof(ib_uverbs_qp_attr) == 144);

}  // namespace urxe::kabi
