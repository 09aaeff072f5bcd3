// The handlers for regions, windows and device memory.

#include "emulator/kernel/uverbs/handlers.h"

namespace urxe::kernel::uverbs {
namespace {

Result<> Admit(Call& call, const memory::Region& region) {
  const Profile profile = call.Context().GetProfile();
  return call.Unlocked([&] { return memory::Admit(region, profile); });
}

}  // namespace

Result<ib_uverbs_reg_mr_resp> RegMr(Call& call, const ib_uverbs_reg_mr& request) {
  const memory::Region region{.memory = {request.start, request.length},
                              .iova = request.hca_va,
                              .access = request.access_flags};
  auto created = Admit(call, region).and_then([&] {
    return call.Context().Register(request.pd_handle, region);
  });
  if (!created) return Pass(created);
  return ib_uverbs_reg_mr_resp{created->handle, created->object->Lkey(), created->object->Rkey()};
}

Result<ib_uverbs_rereg_mr_resp> ReregMr(Call& call, const ib_uverbs_rereg_mr& request) {
  auto region = call.Context().PlanChange(request);
  if (!region) return Pass(region);
  return Admit(call, *region)
      .and_then([&] { return call.Context().Change(request, *region); })
      .map([](const verbs::MemoryRegion* mr) {
        return ib_uverbs_rereg_mr_resp{mr->Lkey(), mr->Rkey()};
      });
}

Result<> AdviseMr(Call& call, uint32_t pd_handle, uint64_t advice, uint64_t flags,
                  std::span<const ib_uverbs_sge> sges) {
  if (auto able = call.session.device.Use(Capability::kOdp); !able) return able;
  if ((flags & ~uint64_t{IB_UVERBS_ADVISE_MR_FLAG_FLUSH}) != 0)
    return Refuse(EINVAL, "the flags {:#x} have unknown bits", flags);
  if (advice > IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
    return Refuse(EOPNOTSUPP, "the device lacks the advice {}", advice);
  const bool for_writing = advice == IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE;
  auto ranges = call.Context().Advised(pd_handle, sges, for_writing);
  if (!ranges) return Pass(ranges);
  return call.Unlocked([&]() -> Result<> {
    for (const memory::UserRange range : *ranges) {
      const bool there = advice == IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT
                             ? memory::IsMapped(range)
                             : memory::FaultIn(range, for_writing);
      // Without the flag, the caller does not wait to learn how it went.
      if (!there && flags != 0)
        return Refuse(EFAULT, "the {} bytes at {:#x} cannot all be paged in", range.size,
                      range.start);
    }
    return {};
  });
}

Result<ib_uverbs_alloc_mw_resp> AllocMw(Call& call, const ib_uverbs_alloc_mw& request) {
  auto created =
      call.Context().AllocateWindow(request.pd_handle, kabi::WindowType{request.mw_type});
  if (!created) return Pass(created);
  return ib_uverbs_alloc_mw_resp{created->handle, created->object->FirstKey()};
}

Result<> CopyDeviceMemory(Call& call, const kabi::CopyDeviceMemory& request) {
  return call.Context()
      .Objects()
      .Get<verbs::DeviceMemory>(request.handle)
      .and_then([&](const auto& memory) { return memory->Copy(request); });
}

}  // namespace urxe::kernel::uverbs
