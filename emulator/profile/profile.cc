#include "emulator/profile/profile.h"

#include <algorithm>
#include <bit>

#include "emulator/profile/names.h"
#include "emulator/profile/operation.h"

namespace urxe {

using enum Capability;

Result<> Profile::RequireForAccess(uint32_t access) const {
  const uint32_t unusable = access & ((Has(kAtomics) ? 0 : kabi::kAccessRemoteAtomic) |
                                      (Has(kWindows) ? 0 : kabi::kAccessMwBind));
  if (quirks.no_atomic_or_bind_access && unusable != 0) {
    return Refuse(quirks.atomic_or_bind_access_invalid ? EINVAL : EOPNOTSUPP,
                  "the device lacks MRs with {}", AccessNames(unusable));
  }
  Result<> able = Require(NeededForAccess(access));
  if (quirks.odp_flag_invalid && (access & kabi::kAccessOnDemand) != 0 && !Has(kOdp))
    able.error().error = EINVAL;
  return able;
}

void Profile::Remove(Capabilities removed) {
  const Capabilities said = (capabilities | advertised.claimed).Without(removed);
  capabilities = capabilities.Without(removed);
  advertised.claimed = advertised.claimed - (advertised.claimed - said);
}

Profile Profile::AsAdvertised() const {
  Profile said = *this;
  said.capabilities = (capabilities | advertised.claimed).Without(advertised.hidden);
  said.max_mw = said.Has(kWindows) ? advertised.max_mw.value_or(max_mw) : 0;
  if (std::ranges::none_of(kOperations, [&](const OperationInfo& operation) {
        return operation.TakesCredit() && said.Has(operation.needs);
      })) {
    said.max_qp_rd_atom = said.max_qp_init_rd_atom = said.max_res_rd_atom = 0;
  }
  if (!said.Has(kUd)) said.max_ah = 0;
  if (!said.Has(kSrq)) said.max_srq = said.max_srq_wr = said.max_srq_sge = 0;
  if (!said.Has(kMulticast)) said.max_mcast_grp = said.max_mcast_qp_attach = 0;
  if (!said.Has(kDeviceMemory)) said.max_dm_size = 0;
  if (!said.Has(kModifyCq)) said.max_cq_period = 0;
  if (!said.Has(kTimestamps)) said.hca_core_clock = 0;

  uint32_t missing = said.Has(kSrq) ? 0 : kabi::kOdpSrqReceive;
  for (const OperationInfo& operation : kOperations) {
    // A variant with an extra header shares the bit of the plain operation.
    if (operation.extra_header == 0 && !said.Has(operation.needs)) missing |= operation.paging;
  }
  const auto paged = [&](Capability transport, uint32_t operations) {
    return said.Has(kOdp | transport) ? operations & ~missing : 0;
  };
  const Paging all = advertised.paging.value_or(paging);
  said.paging = {paged(kRc, all.rc), paged(kUc, all.uc), paged(kUd, all.ud), paged(kXrc, all.xrc)};
  return said;
}

uint64_t Profile::DeviceCapFlags() const {
  const Profile said = AsAdvertised();
  uint64_t flags = advertised.device_cap_flags;
  for (const CapabilityInfo& info : kCapabilities)
    flags = said.Has(info.capability) ? flags | info.device_flags : flags & ~info.device_flags;
  return flags;
}

uint32_t Profile::PortCapFlags() const {
  return (IsInfiniBand() ? 0 : kabi::kPortIpBasedGids) |
         (quirks.no_connection_manager ? 0 : kabi::kPortCmSupported);
}

std::string Profile::FirmwareText() const {
  return fmt::format("{}.{}.{}", fw_ver >> 32 & 0xffff, fw_ver >> 16 & 0xffff, fw_ver & 0xffff);
}

uint32_t Profile::Granted(uint32_t asked, uint32_t most) const {
  if (asked == 0 || queue_rounding == QueueRounding::kNone) return asked;
  const uint64_t spare = queue_rounding == QueueRounding::kPowerOfTwoLessOne ? 1 : 0;
  return std::min<uint64_t>(std::bit_ceil(asked + spare) - spare, most);
}

Profile FullProfile() {
  const auto paging_of = [](kabi::QpType type) {
    uint32_t bits = kabi::kOdpSrqReceive | (type == kabi::QpType::kXrcSend ? 0 : kabi::kOdpReceive);
    for (const OperationInfo& row : kOperations) bits |= row.RunsOn(type) ? row.paging : 0;
    return bits;
  };
  return {
      .vendor_id = 0xffffff,  // Assigned to nobody.
      .hca_core_clock = 1'000'000,
      .max_pd = 1 << 20,
      .max_mr = 1 << 20,
      .max_mr_size = UINT64_MAX,
      .max_cq = 1 << 20,
      .max_cqe = (1 << 22) - 1,
      .max_cq_period = UINT16_MAX,
      .max_qp = 1 << 18,
      .max_qp_wr = 1 << 20,
      .max_sge = 32,
      .max_sge_rd = 32,
      .max_inline_data = 1024,
      .max_inline_data_ud = 1024,
      .max_msg_sz = 1U << 31,
      .max_qp_rd_atom = 128,
      .max_qp_init_rd_atom = 128,
      .max_res_rd_atom = 128 << 18,
      .max_ah = 1 << 18,
      .max_mw = 1 << 18,
      .max_srq = 1 << 18,
      .max_srq_wr = 1 << 20,
      .max_srq_sge = 32,
      .max_mcast_grp = 512,  // Each takes a descriptor.
      .max_mcast_qp_attach = 256,
      .max_dm_size = 1 << 20,
      .num_comp_vectors = 4,
      .max_mtu = kabi::kMtu4096,
      .queue_rounding = QueueRounding::kNone,
      .phys_port_cnt = 1,
      .subnet_prefix = 0xfe80'0000'0000'0000,
      .link_mtu = UINT16_MAX,
      .active_speed = 32,  // 4X EDR is 100 Gb/s. Programs want some figure.
      .active_width = 2,
      .max_pkeys = 1,
      .pkey_tbl_len = 1,
      .gid_layout = GidLayout::kPlain,
      .gid_tbl_len = 32,
      .capabilities = Capabilities::All(),
      .paging = {.rc = paging_of(kabi::QpType::kRc),
                 .uc = paging_of(kabi::QpType::kUc),
                 .ud = paging_of(kabi::QpType::kUd),
                 .xrc = paging_of(kabi::QpType::kXrcSend)},
      .quirks = {.slots_freed_at_poll = true, .rxe_wqe_sizing = true},
      .advertised = {.device_cap_flags = kabi::kDeviceCurrentQpState |
                                         kabi::kDevicePortActiveEvent | kabi::kDeviceSysImageGuid |
                                         kabi::kDeviceRcRnrNakGen},
  };
}

}  // namespace urxe
