#include "emulator/profile/profile.h"

#include "kabi/verbs.h"

namespace urxe {

uint64_t Profile::DeviceCapFlags() const {
  uint64_t flags = kabi::kDeviceSysImageGuid | kabi::kDeviceRcRnrNakGen;
  if (Can(kabi::kOpAtomicWrite)) flags |= kabi::kDeviceAtomicWrite;
  if ((mr_access & kabi::kAccessFlushGlobal) != 0) flags |= kabi::kDeviceFlushGlobal;
  if ((mr_access & kabi::kAccessFlushPersistent) != 0) flags |= kabi::kDeviceFlushPersistent;
  return flags;
}

uint8_t Profile::AtomicCap() const {
  return Can(kabi::kOpCompareSwap | kabi::kOpFetchAdd) ? kabi::kAtomicHca : kabi::kAtomicNone;
}

Profile FullProfile() {
  return {
      .vendor_id = 0xffffff,  // Assigned to nobody.
      .vendor_part_id = 0,
      .max_pd = 1 << 20,
      .max_mr = 1 << 20,
      .max_mr_size = UINT64_MAX,
      .max_cq = 1 << 20,
      .max_cqe = (1 << 22) - 1,
      .max_qp = 1 << 18,
      .max_qp_wr = 1 << 20,
      .max_sge = 32,
      .max_sge_rd = 32,
      .max_inline_data = 1024,
      .max_msg_sz = 1U << 31,
      .max_qp_rd_atom = 128,
      .max_qp_init_rd_atom = 128,
      .num_comp_vectors = 4,
      .max_mtu = kabi::kMtu4096,
      .operations = kabi::kOpWrite | kabi::kOpWriteWithImm | kabi::kOpSend | kabi::kOpSendWithImm |
                    kabi::kOpRead | kabi::kOpCompareSwap | kabi::kOpFetchAdd | kabi::kOpFlush |
                    kabi::kOpAtomicWrite,
      .mr_access = kabi::kAccessLocalWrite | kabi::kAccessRemoteWrite | kabi::kAccessRemoteRead |
                   kabi::kAccessRemoteAtomic | kabi::kAccessMwBind | kabi::kAccessFlushGlobal |
                   kabi::kAccessFlushPersistent,
      .extended_cq = true,
      .extended_qp = true,
  };
}

std::optional<Profile> BuiltInProfile(std::string_view name) {
  if (name == "full") return FullProfile();
  return std::nullopt;
}

}  // namespace urxe
