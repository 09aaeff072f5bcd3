// The calls that a program can make on the device or its connection manager.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace urxe::run {

// clang-format off
enum class Verb : uint8_t {
  kUnnamed, kOpenDevice, kQueryDevice, kQueryPort, kAllocPd, kDeallocPd, kRegMr, kReregMr, kDeregMr,
  kAdviseMr, kAllocMw, kDeallocMw, kAllocDm, kRegDmMr, kRegDmaBufMr, kFreeDm, kCreateAh,
  kDestroyAh, kOpenXrcd,
  kCloseXrcd, kCreateCompChannel, kCreateCq, kResizeCq, kModifyCq, kReqNotifyCq, kDestroyCq,
  kCreateSrq, kModifySrq, kQuerySrq, kDestroySrq, kCreateQp, kOpenQp, kModifyQp, kQueryQp,
  kDestroyQp, kAttachMcast, kDetachMcast, kPostSend, kPostRecv, kPostSrqRecv, kCreateId, kBindAddr,
  kResolveAddr, kResolveRoute, kListen, kConnect, kAccept, kReject, kDisconnect, kSetOption,
  kJoinMulticast, kMigrateId, kAllocParentDomain, kAllocTd, kCreateFlow, kCreateRwqIndTable,
  kCreateWq, kDeallocTd, kImportDevice, kImportMr, kImportPd, kQueryGid, kQueryGidTable,
  kWrComplete, kDestroyId, kGetCmEvent, kInitQpAttr, kLeaveMulticast, kNotify, kListHandles,
  kQueryId, kCopyDm, kNetlink, kCount
};
// clang-format on

struct VerbInfo {
  enum Trait : uint8_t {
    kInjectable = 1 << 0,  // --fault can make it fail.
    // Its uverbs command still works after a fatal error. As on ConnectX, these are the verbs that
    // release an object, and those that would not ask the firmware.
    kOutlivesDevice = 1 << 1,
  };

  constexpr bool Has(Trait trait) const { return (traits & trait) != 0; }

  Verb verb;
  std::string_view name;
  uint8_t traits = 0;
};

inline constexpr auto kVerbs = [] {
  using enum Verb;
  using enum VerbInfo::Trait;
  // clang-format off
  return std::to_array<VerbInfo>({
      {kUnnamed,            "a uverbs command",         kOutlivesDevice},
      {kOpenDevice,         "ibv_open_device",          kInjectable},
      {kQueryDevice,        "ibv_query_device",         kInjectable},
      {kQueryPort,          "ibv_query_port",           kInjectable},
      {kAllocPd,            "ibv_alloc_pd",             kInjectable},
      {kDeallocPd,          "ibv_dealloc_pd",           kInjectable | kOutlivesDevice},
      {kRegMr,              "ibv_reg_mr",               kInjectable},
      {kReregMr,            "ibv_rereg_mr",             kInjectable},
      {kDeregMr,            "ibv_dereg_mr",             kInjectable | kOutlivesDevice},
      {kAdviseMr,           "ibv_advise_mr",            kInjectable},
      {kAllocMw,            "ibv_alloc_mw",             kInjectable},
      {kDeallocMw,          "ibv_dealloc_mw",           kInjectable | kOutlivesDevice},
      {kAllocDm,            "ibv_alloc_dm",             kInjectable},
      {kRegDmMr,            "ibv_reg_dm_mr",            kInjectable},
      {kRegDmaBufMr,        "ibv_reg_dmabuf_mr",        kInjectable},
      {kFreeDm,             "ibv_free_dm",              kInjectable | kOutlivesDevice},
      {kCreateAh,           "ibv_create_ah",            kInjectable},
      {kDestroyAh,          "ibv_destroy_ah",           kInjectable | kOutlivesDevice},
      {kOpenXrcd,           "ibv_open_xrcd",            kInjectable},
      {kCloseXrcd,          "ibv_close_xrcd",           kInjectable | kOutlivesDevice},
      {kCreateCompChannel,  "ibv_create_comp_channel",  kInjectable},
      {kCreateCq,           "ibv_create_cq",            kInjectable},
      {kResizeCq,           "ibv_resize_cq",            kInjectable},
      {kModifyCq,           "ibv_modify_cq",            kInjectable},
      {kReqNotifyCq,        "ibv_req_notify_cq",        kInjectable | kOutlivesDevice},
      {kDestroyCq,          "ibv_destroy_cq",           kInjectable | kOutlivesDevice},
      {kCreateSrq,          "ibv_create_srq",           kInjectable},
      {kModifySrq,          "ibv_modify_srq",           kInjectable},
      {kQuerySrq,           "ibv_query_srq",            kInjectable},
      {kDestroySrq,         "ibv_destroy_srq",          kInjectable | kOutlivesDevice},
      {kCreateQp,           "ibv_create_qp",            kInjectable},
      {kOpenQp,             "ibv_open_qp",              kInjectable},
      {kModifyQp,           "ibv_modify_qp",            kInjectable},
      {kQueryQp,            "ibv_query_qp",             kInjectable},
      {kDestroyQp,          "ibv_destroy_qp",           kInjectable | kOutlivesDevice},
      {kAttachMcast,        "ibv_attach_mcast",         kInjectable},
      {kDetachMcast,        "ibv_detach_mcast",         kInjectable | kOutlivesDevice},
      {kPostSend,           "ibv_post_send",            kInjectable | kOutlivesDevice},
      {kPostRecv,           "ibv_post_recv",            kInjectable},
      {kPostSrqRecv,        "ibv_post_srq_recv",        kInjectable},
      {kCreateId,           "rdma_create_id",           kInjectable},
      {kBindAddr,           "rdma_bind_addr",           kInjectable},
      {kResolveAddr,        "rdma_resolve_addr",        kInjectable},
      {kResolveRoute,       "rdma_resolve_route",       kInjectable},
      {kListen,             "rdma_listen",              kInjectable},
      {kConnect,            "rdma_connect",             kInjectable},
      {kAccept,             "rdma_accept",              kInjectable},
      {kReject,             "rdma_reject",              kInjectable},
      {kDisconnect,         "rdma_disconnect",          kInjectable},
      {kSetOption,          "rdma_set_option",          kInjectable},
      {kJoinMulticast,      "rdma_join_multicast",      kInjectable},
      {kMigrateId,          "rdma_migrate_id",          kInjectable},
      {kAllocParentDomain,  "ibv_alloc_parent_domain"},
      {kAllocTd,            "ibv_alloc_td"},
      {kCreateFlow,         "ibv_create_flow"},
      {kCreateRwqIndTable,  "ibv_create_rwq_ind_table"},
      {kCreateWq,           "ibv_create_wq"},
      {kDeallocTd,          "ibv_dealloc_td",           kOutlivesDevice},
      {kImportDevice,       "ibv_import_device"},
      {kImportMr,           "ibv_import_mr"},
      {kImportPd,           "ibv_import_pd"},
      {kQueryGid,           "ibv_query_gid"},
      {kQueryGidTable,      "ibv_query_gid_table"},
      {kWrComplete,         "ibv_wr_complete"},
      {kDestroyId,          "rdma_destroy_id"},
      {kGetCmEvent,         "rdma_get_cm_event"},
      {kInitQpAttr,         "rdma_init_qp_attr"},
      {kLeaveMulticast,     "rdma_leave_multicast"},
      {kNotify,             "rdma_notify"},
      {kListHandles,        "a listing of handles"},
      {kQueryId,            "a query of an id"},
      {kCopyDm,             "an access to device memory"},
      {kNetlink,            "netlink request"},
  });
  // clang-format on
}();

static_assert(
    [] {
      size_t index = 0;
      while (index < kVerbs.size() && kVerbs[index].verb == static_cast<Verb>(index)) ++index;
      return index == static_cast<size_t>(Verb::kCount);
    }(),
    "each verb has a row, in the order of the enum");

constexpr const VerbInfo& InfoOf(Verb verb) { return kVerbs[static_cast<size_t>(verb)]; }

}  // namespace urxe::run
