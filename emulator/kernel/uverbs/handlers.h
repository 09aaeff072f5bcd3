// The one set of handlers that both `write` and `ioctl` are decoded into. Where `write` has the
// command, the request and the response are its structs.
#pragma once

#include "emulator/kernel/uverbs/call.h"

namespace urxe::kernel::uverbs {

// device_handlers.cc
Result<> StartContext(Call& call);
Result<> JoinContext(Call& call);
Result<int> OpenAsyncEvents(Call& call);
Result<ib_uverbs_get_context_resp> GetContext(Call& call, const ib_uverbs_get_context& request);
Result<ib_uverbs_query_device_resp> QueryDevice(Call& call, const ib_uverbs_query_device& request);
Result<ib_uverbs_ex_query_device_resp> QueryDeviceEx(Call& call,
                                                     const ib_uverbs_ex_query_device& request);
Result<ib_uverbs_query_port_resp> QueryPort(Call& call, const ib_uverbs_query_port& request);
Result<ib_uverbs_gid_entry> QueryGid(Call& call, uint64_t port, uint64_t index);
Result<ib_uverbs_alloc_pd_resp> AllocPd(Call& call, const ib_uverbs_alloc_pd& request);
Result<kabi::Handle> AllocThreadDomain(Call& call, const kabi::AllocThreadDomain& request);
Result<kabi::Handle> AllocParentDomain(Call& call, const kabi::AllocParentDomain& request);
Result<> FindDomain(Call& call, const kabi::Handle& request);
Result<ib_uverbs_open_xrcd_resp> OpenXrcd(Call& call, const ib_uverbs_open_xrcd& request);
Result<ib_uverbs_create_ah_resp> CreateAh(Call& call, const ib_uverbs_create_ah& request);

// For the objects that have no events to account for. Each such request is only a handle.
template <typename Object>
Result<> Destroy(Call& call, const kabi::Handle& request) {
  return call.Context().Objects().Remove<Object>(request.handle).map([](const auto&) {});
}

// memory_handlers.cc
Result<ib_uverbs_reg_mr_resp> RegMr(Call& call, const ib_uverbs_reg_mr& request);
Result<ib_uverbs_rereg_mr_resp> ReregMr(Call& call, const ib_uverbs_rereg_mr& request);
Result<> AdviseMr(Call& call, uint32_t pd_handle, uint64_t advice, uint64_t flags,
                  std::span<const ib_uverbs_sge> sges);
Result<ib_uverbs_alloc_mw_resp> AllocMw(Call& call, const ib_uverbs_alloc_mw& request);
Result<> CopyDeviceMemory(Call& call, const kabi::CopyDeviceMemory& request);

// queue_handlers.cc
Result<ib_uverbs_create_comp_channel_resp> CreateCompChannel(
    Call& call, const ib_uverbs_create_comp_channel& request);
Result<ib_uverbs_create_cq_resp> CreateCq(Call& call, const ib_uverbs_create_cq& request);
Result<ib_uverbs_ex_create_cq_resp> CreateCqEx(Call& call, const ib_uverbs_ex_create_cq& request);
Result<ib_uverbs_resize_cq_resp> ResizeCq(Call& call, const ib_uverbs_resize_cq& request);
Result<> ModifyCq(Call& call, const ib_uverbs_ex_modify_cq& request);
Result<> ReqNotifyCq(Call& call, const ib_uverbs_req_notify_cq& request);
Result<ib_uverbs_destroy_cq_resp> DestroyCq(Call& call, const ib_uverbs_destroy_cq& request);
Result<ib_uverbs_create_srq_resp> CreateSrq(Call& call, const ib_uverbs_create_srq& request);
Result<ib_uverbs_create_srq_resp> CreateSrqEx(Call& call, const ib_uverbs_create_xsrq& request);
Result<> ModifySrq(Call& call, const ib_uverbs_modify_srq& request);
Result<ib_uverbs_query_srq_resp> QuerySrq(Call& call, const ib_uverbs_query_srq& request);
Result<ib_uverbs_destroy_srq_resp> DestroySrq(Call& call, const ib_uverbs_destroy_srq& request);
Result<ib_uverbs_create_qp_resp> CreateQp(Call& call, const ib_uverbs_create_qp& request);
Result<ib_uverbs_ex_create_qp_resp> CreateQpEx(Call& call, const ib_uverbs_ex_create_qp& request);
Result<ib_uverbs_create_qp_resp> OpenQp(Call& call, const ib_uverbs_open_qp& request);
Result<> ModifyQp(Call& call, const ib_uverbs_modify_qp& request);
Result<ib_uverbs_query_qp_resp> QueryQp(Call& call, const ib_uverbs_query_qp& request);
Result<ib_uverbs_destroy_qp_resp> DestroyQp(Call& call, const ib_uverbs_destroy_qp& request);
Result<ib_uverbs_post_send_resp> PostSend(Call& call, const ib_uverbs_post_send& request);
Result<> AttachMcast(Call& call, const ib_uverbs_attach_mcast& request);
Result<> DetachMcast(Call& call, const ib_uverbs_detach_mcast& request);

}  // namespace urxe::kernel::uverbs
