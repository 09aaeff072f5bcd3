// Each method declares its attributes, and turns them into a call on a handler.

#include "emulator/kernel/uverbs/ioctl.h"

#include <array>
#include <cstring>

#include <rdma/mlx5_user_ioctl_cmds.h>

#include "emulator/kernel/uverbs/attributes.h"
#include "emulator/kernel/uverbs/handlers.h"
#include "emulator/kernel/uverbs/write.h"

namespace urxe::kernel::uverbs {
namespace {

using Kind = AttributeRule::Kind;
using verbs::CompletionQueue;
using verbs::DeviceMemory;
using verbs::MemoryRegion;
using verbs::ProtectionDomain;
using verbs::SharedReceiveQueue;
using verbs::XrcdHandle;

template <typename T = uint64_t>
constexpr AttributeRule In(uint16_t id) {
  return {id, Kind::kInput, sizeof(T), sizeof(T)};
}
constexpr AttributeRule Flags(uint16_t id) {
  return {id, Kind::kInput, sizeof(uint32_t), sizeof(uint64_t)};
}
constexpr AttributeRule InAtLeast(uint16_t id, uint16_t size) {
  return {id, Kind::kInput, size, UINT16_MAX};
}
template <typename T = uint32_t>
constexpr AttributeRule Out(uint16_t id) {
  return {id, Kind::kOutput, sizeof(T), sizeof(T)};
}
constexpr AttributeRule OutAtLeast(uint16_t id, uint16_t size) {
  return {id, Kind::kOutput, size, UINT16_MAX};
}
constexpr AttributeRule Descriptor(uint16_t id) { return {id, Kind::kObject}; }
constexpr AttributeRule New(uint16_t id) { return {id, Kind::kNewObject}; }

template <typename T>
constexpr AttributeRule Handle(uint16_t id) {
  return {.id = id, .kind = Kind::kObject, .find = [](Call& call, uint32_t handle) {
            return call.CheckHasContext()
                .and_then([&] { return call.Context().Objects().Get<T>(handle); })
                .map([](const auto&) {});
          }};
}

constexpr AttributeRule kDriverIn = InAtLeast(UVERBS_ATTR_UHW_IN, 0).Optional();
constexpr AttributeRule kDriverOut = OutAtLeast(UVERBS_ATTR_UHW_OUT, 0).Optional();

// Stores values into outputs, given as pairs of an attribute and its value.
Result<> Put(const Attributes& /*in*/) { return {}; }
template <typename T, typename... Rest>
Result<> Put(const Attributes& in, uint16_t id, const T& value, const Rest&... rest) {
  return in.Put(id, value).and_then([&] { return Put(in, rest...); });
}

template <typename... Outputs>
Result<> PutCreated(const Attributes& in, uint16_t id, uint32_t handle, const Outputs&... outputs) {
  return in.PutNew(id, handle).and_then([&] { return Put(in, outputs...); });
}

Result<> CheckNoFlags(uint64_t flags) {
  if (flags != 0) return Refuse(EINVAL, "the flags are not 0");
  return {};
}

struct InvokeWrite {
  static constexpr std::array kRules = {
      In(UVERBS_ATTR_WRITE_CMD), InAtLeast(UVERBS_ATTR_CORE_IN, sizeof(uint32_t)).Optional(),
      OutAtLeast(UVERBS_ATTR_CORE_OUT, 0).Optional(), kDriverIn, kDriverOut};
  static Result<> Run(Call& call, const Attributes& in) {
    return RunInvoked(call, in.Get(UVERBS_ATTR_WRITE_CMD), in.Bytes(UVERBS_ATTR_CORE_IN),
                      in.Room(UVERBS_ATTR_CORE_OUT))
        .and_then([&] { return in.MarkFilled(UVERBS_ATTR_CORE_OUT); });
  }
};

// GET_CONTEXT and QUERY_CONTEXT number their attributes alike.
template <auto kHandler>
struct ContextMethod {
  static constexpr std::array kRules = {
      Out(UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS).Optional(),
      Out<uint64_t>(UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT).Optional(), kDriverIn, kDriverOut};
  static Result<> Run(Call& call, const Attributes& in) {
    // mlx5's answer to a query has the number that is the request's elsewhere.
    if (call.session.vendor && !in.Has(UVERBS_ATTR_UHW_OUT))
      call.driver_response = in.Room(MLX5_IB_ATTR_QUERY_CONTEXT_RESP_UCTX);
    return kHandler(call).and_then([&] {
      return Put(in, UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS,
                 call.Context().GetProfile().num_comp_vectors, UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT,
                 uint64_t{IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS});
    });
  }
};

struct AllocAsyncEvents {
  static constexpr std::array kRules = {New(UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE)};
  static Result<> Run(Call& call, const Attributes& in) {
    return OpenAsyncEvents(call).and_then(
        [&](int fd) { return in.PutNew(UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE, fd); });
  }
};

struct HandleListing {
  static constexpr std::array kRules = {
      In(UVERBS_ATTR_INFO_OBJECT_ID), Out(UVERBS_ATTR_INFO_TOTAL_HANDLES),
      OutAtLeast(UVERBS_ATTR_INFO_HANDLES_LIST, sizeof(uint32_t)).Optional()};
  static Result<> Run(Call& call, const Attributes& in) {
    constexpr auto kKinds = std::to_array<std::pair<uint64_t, ObjectKind>>({
        {UVERBS_OBJECT_PD, ObjectKind::kPd},
        {UVERBS_OBJECT_XRCD, ObjectKind::kXrcDomain},
        {UVERBS_OBJECT_AH, ObjectKind::kAh},
        {UVERBS_OBJECT_MR, ObjectKind::kMr},
        {UVERBS_OBJECT_MW, ObjectKind::kMw},
        {UVERBS_OBJECT_DM, ObjectKind::kDm},
        {UVERBS_OBJECT_CQ, ObjectKind::kCq},
        {UVERBS_OBJECT_SRQ, ObjectKind::kSrq},
        {UVERBS_OBJECT_QP, ObjectKind::kQp},
    });
    const auto* kind = std::ranges::find(kKinds, in.Get(UVERBS_ATTR_INFO_OBJECT_ID),
                                         &std::pair<uint64_t, ObjectKind>::first);
    if (kind == kKinds.end()) return Refuse(EINVAL, "no such object has handles");
    if (in.Room(UVERBS_ATTR_INFO_HANDLES_LIST).size % sizeof(uint32_t) != 0)
      return Refuse(EINVAL, "the list is no whole number of handles");
    const std::vector<uint32_t> handles = call.Context().Objects().HandlesOf(kind->second);
    return in.PutBytes(UVERBS_ATTR_INFO_HANDLES_LIST, std::as_bytes(std::span(handles)))
        .and_then([&] {
          return in.Put(UVERBS_ATTR_INFO_TOTAL_HANDLES, static_cast<uint32_t>(handles.size()));
        });
  }
};

struct PortQuery {
  static constexpr std::array kRules = {
      In(UVERBS_ATTR_QUERY_PORT_PORT_NUM),
      OutAtLeast(UVERBS_ATTR_QUERY_PORT_RESP, sizeof(ib_uverbs_query_port_resp_ex))};
  static Result<> Run(Call& call, const Attributes& in) {
    const uint8_t port = std::min<uint64_t>(in.Get(UVERBS_ATTR_QUERY_PORT_PORT_NUM), UINT8_MAX);
    return QueryPort(call, {.port_num = port}).and_then([&](const auto& state) {
      return in.Put(UVERBS_ATTR_QUERY_PORT_RESP, state);
    });
  }
};

struct GidQuery {
  static constexpr std::array kRules = {
      In(UVERBS_ATTR_QUERY_GID_ENTRY_PORT), In(UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX),
      Flags(UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS),
      OutAtLeast(UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY, sizeof(ib_uverbs_gid_entry))};
  static Result<> Run(Call& call, const Attributes& in) {
    return CheckNoFlags(in.Get(UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS))
        .and_then([&] {
          return QueryGid(call, in.Get(UVERBS_ATTR_QUERY_GID_ENTRY_PORT),
                          in.Get(UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX));
        })
        .and_then([&](const auto& entry) {
          return in.Put(UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY, entry);
        });
  }
};

struct GidTableQuery {
  static constexpr std::array kRules = {
      In(UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE),
      Flags(UVERBS_ATTR_QUERY_GID_TABLE_FLAGS).Optional(),
      OutAtLeast(UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES, 0),
      Out<uint64_t>(UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES)};
  static Result<> Run(Call& call, const Attributes& in) {
    if (auto none = CheckNoFlags(in.Get(UVERBS_ATTR_QUERY_GID_TABLE_FLAGS)); !none) return none;
    const uint64_t entry_size = in.Get(UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE);
    std::vector<std::byte> table(in.Room(UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES).size);
    if (entry_size == 0 || table.empty() || table.size() % entry_size != 0)
      return Refuse(EINVAL, "the array is no whole number of entries");
    uint64_t count = 0;
    const Profile& profile = call.session.device.GetProfile();
    for (size_t i = 0; i < size_t{profile.phys_port_cnt} * profile.gid_tbl_len; ++i) {
      const auto entry = QueryGid(call, i / profile.gid_tbl_len + 1, i % profile.gid_tbl_len);
      call.expects_refusal = false;
      if (!entry) continue;
      if (count * entry_size == table.size())
        return Refuse(EINVAL, "the table has more than {} entries", count);
      std::memcpy(&table[count++ * entry_size], &*entry, std::min(entry_size, sizeof(*entry)));
    }
    return in.PutBytes(UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES, table).and_then([&] {
      return in.Put(UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES, count);
    });
  }
};

// In every method that destroys, the handle is attribute 0, and any response attribute 1.
template <typename Object>
struct Destruction {
  static constexpr std::array kRules = {Handle<Object>(0)};
  static Result<> Run(Call& call, const Attributes& in) {
    return Destroy<Object>(call, {in.Handle(0)});
  }
};

template <typename Object, typename Response, auto kHandler>
struct QueueDestruction {
  static constexpr std::array kRules = {Handle<Object>(0), Out<Response>(1)};
  static Result<> Run(Call& call, const Attributes& in) {
    return kHandler(call, {0, in.Handle(0)}).and_then([&](const Response& events) {
      return in.Put(1, events);
    });
  }
};

struct CqCreation {
  static constexpr std::array kRules = {New(UVERBS_ATTR_CREATE_CQ_HANDLE),
                                        In<uint32_t>(UVERBS_ATTR_CREATE_CQ_CQE),
                                        In(UVERBS_ATTR_CREATE_CQ_USER_HANDLE),
                                        Descriptor(UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL).Optional(),
                                        In<uint32_t>(UVERBS_ATTR_CREATE_CQ_COMP_VECTOR),
                                        Flags(UVERBS_ATTR_CREATE_CQ_FLAGS).Optional(),
                                        Out(UVERBS_ATTR_CREATE_CQ_RESP_CQE),
                                        Descriptor(UVERBS_ATTR_CREATE_CQ_EVENT_FD).Optional(),
                                        kDriverIn,
                                        kDriverOut};
  static Result<> Run(Call& call, const Attributes& in) {
    const uint64_t flags = in.Get(UVERBS_ATTR_CREATE_CQ_FLAGS);
    if (flags > (IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION | IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN))
      return Refuse(EINVAL, "the flags {:#x} have unknown bits", flags);
    call.async_fd = in.Descriptor(UVERBS_ATTR_CREATE_CQ_EVENT_FD);
    auto cq = CreateCqEx(call, {.user_handle = in.Get(UVERBS_ATTR_CREATE_CQ_USER_HANDLE),
                                .cqe = in.Get<uint32_t>(UVERBS_ATTR_CREATE_CQ_CQE),
                                .comp_vector = in.Get<uint32_t>(UVERBS_ATTR_CREATE_CQ_COMP_VECTOR),
                                .comp_channel = in.Descriptor(UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL),
                                .flags = static_cast<uint32_t>(flags)});
    if (!cq) return Pass(cq);
    return PutCreated(in, UVERBS_ATTR_CREATE_CQ_HANDLE, cq->base.cq_handle,
                      UVERBS_ATTR_CREATE_CQ_RESP_CQE, cq->base.cqe);
  }
};

struct SrqCreation {
  static constexpr std::array kRules = {
      New(UVERBS_ATTR_CREATE_SRQ_HANDLE),
      Handle<ProtectionDomain>(UVERBS_ATTR_CREATE_SRQ_PD_HANDLE),
      In(UVERBS_ATTR_CREATE_SRQ_TYPE),
      In(UVERBS_ATTR_CREATE_SRQ_USER_HANDLE),
      In<uint32_t>(UVERBS_ATTR_CREATE_SRQ_MAX_WR),
      In<uint32_t>(UVERBS_ATTR_CREATE_SRQ_MAX_SGE),
      In<uint32_t>(UVERBS_ATTR_CREATE_SRQ_LIMIT),
      Handle<XrcdHandle>(UVERBS_ATTR_CREATE_SRQ_XRCD_HANDLE).Optional(),
      Handle<CompletionQueue>(UVERBS_ATTR_CREATE_SRQ_CQ_HANDLE).Optional(),
      In<uint32_t>(UVERBS_ATTR_CREATE_SRQ_MAX_NUM_TAGS).Optional(),
      Descriptor(UVERBS_ATTR_CREATE_SRQ_EVENT_FD).Optional(),
      Out(UVERBS_ATTR_CREATE_SRQ_RESP_MAX_WR),
      Out(UVERBS_ATTR_CREATE_SRQ_RESP_MAX_SGE),
      Out(UVERBS_ATTR_CREATE_SRQ_RESP_SRQ_NUM).Optional(),
      kDriverIn,
      kDriverOut};
  static Result<> Run(Call& call, const Attributes& in) {
    call.async_fd = in.Descriptor(UVERBS_ATTR_CREATE_SRQ_EVENT_FD);
    auto srq = CreateSrqEx(call, {.user_handle = in.Get(UVERBS_ATTR_CREATE_SRQ_USER_HANDLE),
                                  .srq_type = static_cast<uint32_t>(std::min<uint64_t>(
                                      in.Get(UVERBS_ATTR_CREATE_SRQ_TYPE), UINT32_MAX)),
                                  .pd_handle = in.Handle(UVERBS_ATTR_CREATE_SRQ_PD_HANDLE),
                                  .max_wr = in.Get<uint32_t>(UVERBS_ATTR_CREATE_SRQ_MAX_WR),
                                  .max_sge = in.Get<uint32_t>(UVERBS_ATTR_CREATE_SRQ_MAX_SGE),
                                  .xrcd_handle = in.Handle(UVERBS_ATTR_CREATE_SRQ_XRCD_HANDLE),
                                  .cq_handle = in.Handle(UVERBS_ATTR_CREATE_SRQ_CQ_HANDLE)});
    if (!srq) return Pass(srq);
    return PutCreated(in, UVERBS_ATTR_CREATE_SRQ_HANDLE, srq->srq_handle,
                      UVERBS_ATTR_CREATE_SRQ_RESP_MAX_WR, srq->max_wr,
                      UVERBS_ATTR_CREATE_SRQ_RESP_MAX_SGE, srq->max_sge,
                      UVERBS_ATTR_CREATE_SRQ_RESP_SRQ_NUM, srq->srqn);
  }
};

struct QpCreation {
  static constexpr uint16_t kCapSize = sizeof(ib_uverbs_qp_cap);
  static constexpr std::array kRules = {
      New(UVERBS_ATTR_CREATE_QP_HANDLE),
      Handle<XrcdHandle>(UVERBS_ATTR_CREATE_QP_XRCD_HANDLE).Optional(),
      Handle<ProtectionDomain>(UVERBS_ATTR_CREATE_QP_PD_HANDLE).Optional(),
      Handle<SharedReceiveQueue>(UVERBS_ATTR_CREATE_QP_SRQ_HANDLE).Optional(),
      Handle<CompletionQueue>(UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE).Optional(),
      Handle<CompletionQueue>(UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE).Optional(),
      In(UVERBS_ATTR_CREATE_QP_USER_HANDLE),
      AttributeRule{UVERBS_ATTR_CREATE_QP_CAP, Kind::kGrowingInput, kCapSize, kCapSize},
      In(UVERBS_ATTR_CREATE_QP_TYPE),
      Flags(UVERBS_ATTR_CREATE_QP_FLAGS).Optional(),
      In<uint32_t>(UVERBS_ATTR_CREATE_QP_SOURCE_QPN).Optional(),
      Descriptor(UVERBS_ATTR_CREATE_QP_EVENT_FD).Optional(),
      OutAtLeast(UVERBS_ATTR_CREATE_QP_RESP_CAP, kCapSize),
      Out(UVERBS_ATTR_CREATE_QP_RESP_QP_NUM),
      kDriverIn,
      kDriverOut};
  static Result<> Run(Call& call, const Attributes& in) {
    if (in.Has(UVERBS_ATTR_CREATE_QP_SOURCE_QPN))
      return Refuse(EOPNOTSUPP, "the device lacks IBV_QP_CREATE_SOURCE_QPN");
    const uint64_t type = in.Get(UVERBS_ATTR_CREATE_QP_TYPE);
    const uint64_t flags = in.Get(UVERBS_ATTR_CREATE_QP_FLAGS);
    if (type > UINT8_MAX || flags > UINT32_MAX)
      return Refuse(EINVAL, "the type or the flags are unknown");
    const auto cap = in.Get<ib_uverbs_qp_cap>(UVERBS_ATTR_CREATE_QP_CAP);
    call.async_fd = in.Descriptor(UVERBS_ATTR_CREATE_QP_EVENT_FD);
    auto qp = CreateQpEx(
        call,
        {.user_handle = in.Get(UVERBS_ATTR_CREATE_QP_USER_HANDLE),
         .pd_handle = in.Handle(type == IB_UVERBS_QPT_XRC_TGT ? UVERBS_ATTR_CREATE_QP_XRCD_HANDLE
                                                              : UVERBS_ATTR_CREATE_QP_PD_HANDLE),
         .send_cq_handle = in.Handle(UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE),
         .recv_cq_handle = in.Handle(UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE),
         .srq_handle = in.Handle(UVERBS_ATTR_CREATE_QP_SRQ_HANDLE),
         .max_send_wr = cap.max_send_wr,
         .max_recv_wr = cap.max_recv_wr,
         .max_send_sge = cap.max_send_sge,
         .max_recv_sge = cap.max_recv_sge,
         .max_inline_data = cap.max_inline_data,
         .sq_sig_all = (flags & IB_UVERBS_QP_CREATE_SQ_SIG_ALL) != 0,
         .qp_type = static_cast<uint8_t>(type),
         .is_srq = in.Has(UVERBS_ATTR_CREATE_QP_SRQ_HANDLE),
         .create_flags = static_cast<uint32_t>(flags & ~IB_UVERBS_QP_CREATE_SQ_SIG_ALL)});
    if (!qp) return Pass(qp);
    const ib_uverbs_create_qp_resp& got = qp->base;
    return PutCreated(in, UVERBS_ATTR_CREATE_QP_HANDLE, got.qp_handle,
                      UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, got.qpn, UVERBS_ATTR_CREATE_QP_RESP_CAP,
                      ib_uverbs_qp_cap{got.max_send_wr, got.max_recv_wr, got.max_send_sge,
                                       got.max_recv_sge, got.max_inline_data});
  }
};

struct MrAdvice {
  static constexpr std::array kRules = {
      Handle<ProtectionDomain>(UVERBS_ATTR_ADVISE_MR_PD_HANDLE), In(UVERBS_ATTR_ADVISE_MR_ADVICE),
      Flags(UVERBS_ATTR_ADVISE_MR_FLAGS),
      InAtLeast(UVERBS_ATTR_ADVISE_MR_SGE_LIST, sizeof(ib_uverbs_sge))};
  static Result<> Run(Call& call, const Attributes& in) {
    const std::span list = in.Bytes(UVERBS_ATTR_ADVISE_MR_SGE_LIST);
    if (list.size() % sizeof(ib_uverbs_sge) != 0)
      return Refuse(EINVAL, "the list is no whole number of SGEs");
    std::vector<ib_uverbs_sge> sges(list.size() / sizeof(ib_uverbs_sge));
    std::memcpy(sges.data(), list.data(), list.size());
    return AdviseMr(call, in.Handle(UVERBS_ATTR_ADVISE_MR_PD_HANDLE),
                    in.Get(UVERBS_ATTR_ADVISE_MR_ADVICE), in.Get(UVERBS_ATTR_ADVISE_MR_FLAGS),
                    sges);
  }
};

struct MrQuery {
  static constexpr std::array kRules = {
      Handle<MemoryRegion>(UVERBS_ATTR_QUERY_MR_HANDLE), Out(UVERBS_ATTR_QUERY_MR_RESP_LKEY),
      Out(UVERBS_ATTR_QUERY_MR_RESP_RKEY), Out<uint64_t>(UVERBS_ATTR_QUERY_MR_RESP_LENGTH),
      Out<uint64_t>(UVERBS_ATTR_QUERY_MR_RESP_IOVA).Optional()};
  static Result<> Run(Call& call, const Attributes& in) {
    return call.Context()
        .Objects()
        .Get<MemoryRegion>(in.Handle(UVERBS_ATTR_QUERY_MR_HANDLE))
        .and_then([&](const auto& mr) {
          return Put(in, UVERBS_ATTR_QUERY_MR_RESP_LKEY, mr->Lkey(), UVERBS_ATTR_QUERY_MR_RESP_RKEY,
                     mr->Rkey(), UVERBS_ATTR_QUERY_MR_RESP_LENGTH, mr->Extent().memory.size,
                     UVERBS_ATTR_QUERY_MR_RESP_IOVA, mr->Extent().Base());
        });
  }
};

// mlx5's two outputs have the numbers of the driver's request and response.
struct DmAllocation {
  static constexpr std::array kRules = {New(UVERBS_ATTR_ALLOC_DM_HANDLE),
                                        In(UVERBS_ATTR_ALLOC_DM_LENGTH),
                                        In<uint32_t>(UVERBS_ATTR_ALLOC_DM_ALIGNMENT),
                                        kDriverIn,
                                        kDriverOut,
                                        In(MLX5_IB_ATTR_ALLOC_DM_REQ_TYPE).Optional()};
  static Result<> Run(Call& call, const Attributes& in) {
    const uint64_t length = in.Get(UVERBS_ATTR_ALLOC_DM_LENGTH);
    const auto alignment = in.Get<uint32_t>(UVERBS_ATTR_ALLOC_DM_ALIGNMENT);
    if (in.Get(MLX5_IB_ATTR_ALLOC_DM_REQ_TYPE) != 0)
      return Refuse(EOPNOTSUPP, "the device lacks memory for steering");
    if (!call.session.vendor) {
      return call.Context().AllocateDeviceMemory(length, alignment).and_then([&](uint32_t handle) {
        return in.PutNew(UVERBS_ATTR_ALLOC_DM_HANDLE, handle);
      });
    }
    return call.session.vendor->AllocateMemory(call, length, alignment)
        .and_then([&](const auto& place) {
          return PutCreated(in, UVERBS_ATTR_ALLOC_DM_HANDLE, place.handle,
                            MLX5_IB_ATTR_ALLOC_DM_RESP_START_OFFSET, uint64_t{0},
                            MLX5_IB_ATTR_ALLOC_DM_RESP_PAGE_INDEX, place.page);
        });
  }
};

struct Mlx5DmQuery {
  static constexpr std::array kRules = {Handle<DeviceMemory>(MLX5_IB_ATTR_QUERY_DM_REQ_HANDLE),
                                        Out<uint64_t>(MLX5_IB_ATTR_QUERY_DM_RESP_START_OFFSET),
                                        Out<uint16_t>(MLX5_IB_ATTR_QUERY_DM_RESP_PAGE_INDEX),
                                        Out<uint64_t>(MLX5_IB_ATTR_QUERY_DM_RESP_LENGTH)};
  static Result<> Run(Call& call, const Attributes& in) {
    const auto place = call.session.vendor->PlaceOf(in.Handle(MLX5_IB_ATTR_QUERY_DM_REQ_HANDLE));
    return Put(in, MLX5_IB_ATTR_QUERY_DM_RESP_START_OFFSET, uint64_t{0},
               MLX5_IB_ATTR_QUERY_DM_RESP_PAGE_INDEX, place.page, MLX5_IB_ATTR_QUERY_DM_RESP_LENGTH,
               place.length);
  }
};

struct Mlx5PdQuery {
  static constexpr std::array kRules = {Handle<ProtectionDomain>(MLX5_IB_ATTR_QUERY_PD_HANDLE),
                                        Out(MLX5_IB_ATTR_QUERY_PD_RESP_PDN)};
  static Result<> Run(Call& /*call*/, const Attributes& in) {
    return in.Put(MLX5_IB_ATTR_QUERY_PD_RESP_PDN, in.Handle(MLX5_IB_ATTR_QUERY_PD_HANDLE));
  }
};

// All of a context's UARs are the same page, which lasts as long as the context.
struct Mlx5UarAllocation {
  static constexpr std::array kRules = {
      New(MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE), In(MLX5_IB_ATTR_UAR_OBJ_ALLOC_TYPE),
      Out<uint64_t>(MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET),
      Out(MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH), Out(MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID)};
  static Result<> Run(Call& call, const Attributes& in) {
    return PutCreated(in, MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE, 0,
                      MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET, call.session.vendor->DoorbellOffset(),
                      MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, static_cast<uint32_t>(PageSize()),
                      MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, uint32_t{1});
  }
};

struct Mlx5UarDestruction {
  static constexpr std::array kRules = {Descriptor(MLX5_IB_ATTR_UAR_OBJ_DESTROY_HANDLE)};
  static Result<> Run(Call& /*call*/, const Attributes& /*in*/) { return {}; }
};

struct DmRegistration {
  static constexpr std::array kRules = {New(UVERBS_ATTR_REG_DM_MR_HANDLE),
                                        In(UVERBS_ATTR_REG_DM_MR_OFFSET),
                                        In(UVERBS_ATTR_REG_DM_MR_LENGTH),
                                        Handle<ProtectionDomain>(UVERBS_ATTR_REG_DM_MR_PD_HANDLE),
                                        Flags(UVERBS_ATTR_REG_DM_MR_ACCESS_FLAGS),
                                        Handle<DeviceMemory>(UVERBS_ATTR_REG_DM_MR_DM_HANDLE),
                                        Out(UVERBS_ATTR_REG_DM_MR_RESP_LKEY),
                                        Out(UVERBS_ATTR_REG_DM_MR_RESP_RKEY)};
  static Result<> Run(Call& call, const Attributes& in) {
    auto mr = call.Context().RegisterDeviceMemory(
        in.Handle(UVERBS_ATTR_REG_DM_MR_PD_HANDLE), in.Handle(UVERBS_ATTR_REG_DM_MR_DM_HANDLE),
        in.Get(UVERBS_ATTR_REG_DM_MR_OFFSET), in.Get(UVERBS_ATTR_REG_DM_MR_LENGTH),
        std::min<uint64_t>(in.Get(UVERBS_ATTR_REG_DM_MR_ACCESS_FLAGS), UINT32_MAX));
    if (!mr) return Pass(mr);
    return PutCreated(in, UVERBS_ATTR_REG_DM_MR_HANDLE, mr->handle, UVERBS_ATTR_REG_DM_MR_RESP_LKEY,
                      mr->object->Lkey(), UVERBS_ATTR_REG_DM_MR_RESP_RKEY, mr->object->Rkey());
  }
};

struct DmaBufRegistration {
  static constexpr std::array kRules = {
      New(UVERBS_ATTR_REG_DMABUF_MR_HANDLE),
      Handle<ProtectionDomain>(UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE),
      In(UVERBS_ATTR_REG_DMABUF_MR_OFFSET),
      In(UVERBS_ATTR_REG_DMABUF_MR_LENGTH),
      In(UVERBS_ATTR_REG_DMABUF_MR_IOVA),
      In<uint32_t>(UVERBS_ATTR_REG_DMABUF_MR_FD),
      Flags(UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS),
      Out(UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY),
      Out(UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY)};
  static Result<> Run(Call& call, const Attributes& in) {
    auto mr = call.Context().RegisterDmaBuf(
        in.Handle(UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE),
        static_cast<int>(in.Get(UVERBS_ATTR_REG_DMABUF_MR_FD)),
        in.Get(UVERBS_ATTR_REG_DMABUF_MR_OFFSET), in.Get(UVERBS_ATTR_REG_DMABUF_MR_LENGTH),
        in.Get(UVERBS_ATTR_REG_DMABUF_MR_IOVA),
        std::min<uint64_t>(in.Get(UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS), UINT32_MAX));
    if (!mr) return Pass(mr);
    return PutCreated(in, UVERBS_ATTR_REG_DMABUF_MR_HANDLE, mr->handle,
                      UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY, mr->object->Lkey(),
                      UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY, mr->object->Rkey());
  }
};

struct Method {
  uint16_t object;
  uint16_t id;
  Verb verb;
  std::span<const AttributeRule> rules;
  Result<> (*run)(Call& call, const Attributes& in);
};

template <typename M>
constexpr Method Row(uint16_t object, uint16_t id, Verb verb) {
  return {object, id, verb, M::kRules, M::Run};
}

// clang-format off
constexpr auto kMethods = std::to_array<Method>({
    Row<InvokeWrite>(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE, Verb::kUnnamed),
    Row<ContextMethod<StartContext>>(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT, Verb::kOpenDevice),
    Row<ContextMethod<JoinContext>>(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT, Verb::kImportDevice),
    Row<HandleListing>(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INFO_HANDLES, Verb::kListHandles),
    Row<PortQuery>(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT, Verb::kQueryPort),
    Row<GidQuery>(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_ENTRY, Verb::kQueryGid),
    Row<GidTableQuery>(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_TABLE, Verb::kQueryGidTable),
    Row<AllocAsyncEvents>(UVERBS_OBJECT_ASYNC_EVENT, UVERBS_METHOD_ASYNC_EVENT_ALLOC, Verb::kOpenDevice),
    Row<Destruction<ProtectionDomain>>(UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY, Verb::kDeallocPd),
    Row<Destruction<XrcdHandle>>(UVERBS_OBJECT_XRCD, UVERBS_METHOD_XRCD_DESTROY, Verb::kCloseXrcd),
    Row<Destruction<verbs::AddressHandle>>(UVERBS_OBJECT_AH, UVERBS_METHOD_AH_DESTROY, Verb::kDestroyAh),
    Row<Destruction<verbs::MemoryWindow>>(UVERBS_OBJECT_MW, UVERBS_METHOD_MW_DESTROY, Verb::kDeallocMw),
    Row<Destruction<MemoryRegion>>(UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY, Verb::kDeregMr),
    Row<MrAdvice>(UVERBS_OBJECT_MR, UVERBS_METHOD_ADVISE_MR, Verb::kAdviseMr),
    Row<MrQuery>(UVERBS_OBJECT_MR, UVERBS_METHOD_QUERY_MR, Verb::kImportMr),
    Row<DmRegistration>(UVERBS_OBJECT_MR, UVERBS_METHOD_DM_MR_REG, Verb::kRegDmMr),
    Row<DmaBufRegistration>(UVERBS_OBJECT_MR, UVERBS_METHOD_REG_DMABUF_MR, Verb::kRegDmaBufMr),
    Row<DmAllocation>(UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC, Verb::kAllocDm),
    Row<Destruction<DeviceMemory>>(UVERBS_OBJECT_DM, UVERBS_METHOD_DM_FREE, Verb::kFreeDm),
    Row<CqCreation>(UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE, Verb::kCreateCq),
    Row<QueueDestruction<CompletionQueue, ib_uverbs_destroy_cq_resp, DestroyCq>>(UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_DESTROY, Verb::kDestroyCq),
    Row<SrqCreation>(UVERBS_OBJECT_SRQ, UVERBS_METHOD_SRQ_CREATE, Verb::kCreateSrq),
    Row<QueueDestruction<SharedReceiveQueue, ib_uverbs_destroy_srq_resp, DestroySrq>>(UVERBS_OBJECT_SRQ, UVERBS_METHOD_SRQ_DESTROY, Verb::kDestroySrq),
    Row<QpCreation>(UVERBS_OBJECT_QP, UVERBS_METHOD_QP_CREATE, Verb::kCreateQp),
    Row<QueueDestruction<verbs::QpHandle, ib_uverbs_destroy_qp_resp, DestroyQp>>(UVERBS_OBJECT_QP, UVERBS_METHOD_QP_DESTROY, Verb::kDestroyQp),
});
constexpr auto kMlx5Methods = std::to_array<Method>({
    Row<Mlx5DmQuery>(UVERBS_OBJECT_DM, MLX5_IB_METHOD_DM_QUERY, Verb::kUnnamed),
    Row<Mlx5PdQuery>(UVERBS_OBJECT_PD, MLX5_IB_METHOD_PD_QUERY, Verb::kImportPd),
    Row<Mlx5UarAllocation>(MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_ALLOC, Verb::kUnnamed),
    Row<Mlx5UarDestruction>(MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_DESTROY, Verb::kUnnamed),
});
// clang-format on

Result<const Method*> FindMethod(const ib_uverbs_ioctl_hdr& header, uint32_t driver) {
  constexpr size_t kLongest = 4096;
  if (header.length > kLongest ||
      header.length != sizeof(header) + header.num_attrs * sizeof(ib_uverbs_attr)) {
    return Refuse(EINVAL, "the ioctl's length and its count of attributes disagree");
  }
  if (header.reserved1 != 0 || header.reserved2 != 0)
    return Refuse(EPROTONOSUPPORT, "the ioctl has reserved bits");
  // Our provider has no number of its own.
  if (header.driver_id != driver && header.driver_id != RDMA_DRIVER_UNKNOWN)
    return Refuse(EINVAL, "the ioctl is for another driver");
  const std::span<const Method> of_driver =
      driver == RDMA_DRIVER_MLX5 ? kMlx5Methods : std::span<const Method>();
  for (const std::span<const Method> methods : {std::span<const Method>(kMethods), of_driver}) {
    for (const Method& method : methods) {
      if (method.object == header.object_id && method.id == header.method_id) return &method;
    }
  }
  return Refuse(EPROTONOSUPPORT, "the device lacks method {} of object {}", header.method_id,
                header.object_id);
}

}  // namespace

Result<> RunIoctl(Call& call, uintptr_t argument) {
  ib_uverbs_ioctl_hdr header{};
  if (!memory::Load(argument, std::as_writable_bytes(std::span(&header, 1))))
    return Refuse(EFAULT, "the ioctl's header cannot be read");
  auto found = FindMethod(header, call.session.vendor ? RDMA_DRIVER_MLX5 : RDMA_DRIVER_RXE);
  if (!found) return Pass(found);
  const Method& method = **found;
  call.verb = method.verb;
  auto in = Attributes::Decode(call, argument + sizeof(header), header.num_attrs, method.rules);
  if (!in) return Pass(in);
  call.driver_request = in->Bytes(UVERBS_ATTR_UHW_IN);
  call.driver_response = in->Room(UVERBS_ATTR_UHW_OUT);
  const bool may_come_first =
      method.run == InvokeWrite::Run || method.run == ContextMethod<StartContext>::Run;
  return (may_come_first ? Result<>() : call.CheckHasContext())
      .and_then([&] { return call.CheckNoFault(); })
      .and_then([&] { return method.run(call, *in); })
      .and_then([&] { return in->MarkFilled(UVERBS_ATTR_UHW_OUT); });
}

}  // namespace urxe::kernel::uverbs
