#include "provider/memory.h"

#include <algorithm>

#include "provider/command.h"
#include "provider/ioctl.h"

namespace urxe::provider {
namespace {

int Copy(const ibv_dm& dm, uint64_t offset, const void* host, size_t length, bool to_device) {
  return Execute(dm.context, kabi::kCopyDeviceMemory,
                 kabi::CopyDeviceMemory{reinterpret_cast<uintptr_t>(host), offset, length,
                                        dm.handle, to_device ? 1U : 0U});
}

std::unique_ptr<ibv_dm> NewDm(ibv_context* context) {
  auto dm = Allocate<ibv_dm>();
  if (!dm) return nullptr;
  dm->context = context;
  dm->memcpy_to_dm = [](ibv_dm* to, uint64_t offset, const void* host, size_t length) {
    return Copy(*to, offset, host, length, /*to_device=*/true);
  };
  dm->memcpy_from_dm = [](void* host, ibv_dm* from, uint64_t offset, size_t length) {
    return Copy(*from, offset, host, length, /*to_device=*/false);
  };
  dm->comp_mask = IBV_DM_MASK_HANDLE;
  return dm;
}

}  // namespace

ibv_mr* RegMr(ibv_pd* pd, void* address, size_t length, uint64_t iova, int access) {
  auto region = Allocate<VerbsMr>();
  const ib_uverbs_reg_mr request{.start = reinterpret_cast<uintptr_t>(address),
                                 .length = length,
                                 .hca_va = iova,
                                 .pd_handle = pd->handle,
                                 .access_flags = static_cast<uint32_t>(access)};
  ib_uverbs_reg_mr_resp response{};
  if (!region || Execute(pd->context, IB_USER_VERBS_CMD_REG_MR, request, response) != 0)
    return nullptr;
  region->mr = {.context = pd->context,
                .handle = response.mr_handle,
                .lkey = response.lkey,
                .rkey = response.rkey};
  region->access = access;
  return &region.release()->mr;
}

int ReregMr(VerbsMr* mr, int flags, ibv_pd* pd, void* address, size_t length, int access) {
  const auto start = reinterpret_cast<uintptr_t>(address);
  const ib_uverbs_rereg_mr request{
      .mr_handle = mr->mr.handle,
      .flags = static_cast<uint32_t>(flags),
      .start = start,
      .length = length,
      .hca_va = start,
      .pd_handle = (flags & IBV_REREG_MR_CHANGE_PD) != 0 ? HandleOf(pd) : kabi::kNoHandle,
      .access_flags = static_cast<uint32_t>(access)};
  ib_uverbs_rereg_mr_resp response{};
  if (const int error = Execute(mr->mr.context, IB_USER_VERBS_CMD_REREG_MR, request, response))
    return error;
  mr->mr.lkey = response.lkey;
  mr->mr.rkey = response.rkey;
  return 0;
}

int DeregMr(VerbsMr* mr) {
  return Destroy(mr->mr.context, IB_USER_VERBS_CMD_DEREG_MR, mr->mr.handle, mr);
}

int AdviseMr(ibv_pd* pd, ibv_advise_mr_advice advice, uint32_t flags, ibv_sge* sges,
             uint32_t count) {
  // The emulator refuses a length that is no whole number of SGEs.
  const uint16_t size = std::min<uint64_t>(count * sizeof(*sges), UINT16_MAX);
  return Ioctl(UVERBS_OBJECT_MR, UVERBS_METHOD_ADVISE_MR)
      .Handle(UVERBS_ATTR_ADVISE_MR_PD_HANDLE, pd->handle)
      .In(UVERBS_ATTR_ADVISE_MR_ADVICE, static_cast<uint64_t>(advice))
      .In(UVERBS_ATTR_ADVISE_MR_FLAGS, flags)
      .InBytes(UVERBS_ATTR_ADVISE_MR_SGE_LIST, sges, size)
      .Execute(pd->context);
}

ibv_mr* ImportMr(ibv_pd* pd, uint32_t handle) {
  auto region = Allocate<VerbsMr>();
  if (!region) return nullptr;
  *region = {.mr = {.context = pd->context, .pd = pd, .handle = handle}, .type = kImportedMr};
  const int error = Ioctl(UVERBS_OBJECT_MR, UVERBS_METHOD_QUERY_MR)
                        .Handle(UVERBS_ATTR_QUERY_MR_HANDLE, handle)
                        .Out(UVERBS_ATTR_QUERY_MR_RESP_LKEY, region->mr.lkey)
                        .Out(UVERBS_ATTR_QUERY_MR_RESP_RKEY, region->mr.rkey)
                        .Out(UVERBS_ATTR_QUERY_MR_RESP_LENGTH, region->mr.length)
                        .Execute(pd->context);
  return error == 0 ? &region.release()->mr : nullptr;
}

void UnimportMr(ibv_mr* mr) { delete reinterpret_cast<VerbsMr*>(mr); }

ibv_mw* AllocMw(ibv_pd* pd, ibv_mw_type type) {
  auto mw = Allocate<ibv_mw>();
  ib_uverbs_alloc_mw_resp response{};
  if (!mw ||
      Execute(pd->context, IB_USER_VERBS_CMD_ALLOC_MW,
              ib_uverbs_alloc_mw{.pd_handle = pd->handle, .mw_type = Narrow(type)}, response) != 0)
    return nullptr;
  *mw = {pd->context, pd, response.rkey, response.mw_handle, type};
  return mw.release();
}

int DeallocMw(ibv_mw* mw) {
  return Destroy(mw->context, IB_USER_VERBS_CMD_DEALLOC_MW, mw->handle, mw);
}

ibv_dm* AllocDm(ibv_context* context, ibv_alloc_dm_attr* attributes) {
  if (attributes->comp_mask != 0) return Refuse(EINVAL);
  auto dm = NewDm(context);
  if (!dm) return nullptr;
  const int error = Ioctl(UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC)
                        .In(UVERBS_ATTR_ALLOC_DM_LENGTH, attributes->length)
                        .In(UVERBS_ATTR_ALLOC_DM_ALIGNMENT, attributes->log_align_req)
                        .Create(context, UVERBS_ATTR_ALLOC_DM_HANDLE, dm->handle);
  return error == 0 ? dm.release() : nullptr;
}

int FreeDm(ibv_dm* dm) {
  const int error = Ioctl(UVERBS_OBJECT_DM, UVERBS_METHOD_DM_FREE)
                        .Handle(UVERBS_ATTR_FREE_DM_HANDLE, dm->handle)
                        .Execute(dm->context);
  if (error == 0) Retire(dm);
  return error;
}

ibv_dm* ImportDm(ibv_context* context, uint32_t handle) {
  auto dm = NewDm(context);
  if (!dm) return nullptr;
  dm->handle = handle;
  // Copying nothing shows whether it exists.
  return Copy(*dm, 0, nullptr, 0, /*to_device=*/false) == 0 ? dm.release() : nullptr;
}

void UnimportDm(ibv_dm* dm) { delete dm; }

ibv_mr* RegDmMr(ibv_pd* pd, ibv_dm* dm, uint64_t offset, size_t length, unsigned access) {
  auto region = Allocate<VerbsMr>();
  if (!region) return nullptr;
  region->mr = {.context = pd->context, .pd = pd, .length = length};
  const int error = Ioctl(UVERBS_OBJECT_MR, UVERBS_METHOD_DM_MR_REG)
                        .Handle(UVERBS_ATTR_REG_DM_MR_PD_HANDLE, pd->handle)
                        .Handle(UVERBS_ATTR_REG_DM_MR_DM_HANDLE, dm->handle)
                        .In(UVERBS_ATTR_REG_DM_MR_OFFSET, offset)
                        .In(UVERBS_ATTR_REG_DM_MR_LENGTH, length)
                        .In(UVERBS_ATTR_REG_DM_MR_ACCESS_FLAGS, access)
                        .Out(UVERBS_ATTR_REG_DM_MR_RESP_LKEY, region->mr.lkey)
                        .Out(UVERBS_ATTR_REG_DM_MR_RESP_RKEY, region->mr.rkey)
                        .Create(pd->context, UVERBS_ATTR_REG_DM_MR_HANDLE, region->mr.handle);
  return error == 0 ? &region.release()->mr : nullptr;
}

ibv_mr* RegDmaBufMr(ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int fd, int access) {
  auto region = Allocate<VerbsMr>();
  if (!region) return nullptr;
  region->mr = {.context = pd->context, .pd = pd, .length = length};
  region->access = access;
  const int error = Ioctl(UVERBS_OBJECT_MR, UVERBS_METHOD_REG_DMABUF_MR)
                        .Handle(UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE, pd->handle)
                        .In(UVERBS_ATTR_REG_DMABUF_MR_OFFSET, offset)
                        .In(UVERBS_ATTR_REG_DMABUF_MR_LENGTH, length)
                        .In(UVERBS_ATTR_REG_DMABUF_MR_IOVA, iova)
                        .In(UVERBS_ATTR_REG_DMABUF_MR_FD, static_cast<uint32_t>(fd))
                        .In(UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS, static_cast<uint32_t>(access))
                        .Out(UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY, region->mr.lkey)
                        .Out(UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY, region->mr.rkey)
                        .Create(pd->context, UVERBS_ATTR_REG_DMABUF_MR_HANDLE, region->mr.handle);
  return error == 0 ? &region.release()->mr : nullptr;
}

}  // namespace urxe::provider
