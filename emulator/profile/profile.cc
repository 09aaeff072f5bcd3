#include "emulator/profile/profile.h"

#include "kabi/verbs.h"

namespace urxe {

using kabi::QpType;

constexpr uint32_t kXrcTypes = QpTypeBit(QpType::kXrcSend) | QpTypeBit(QpType::kXrcReceive);

uint32_t Paging::Of(QpType type) const {
  if (type == QpType::kRc) return rc;
  if (type == QpType::kUc) return uc;
  return type == QpType::kUd ? ud : xrc;
}

uint64_t Profile::GeneralOdpCaps() const {
  if ((mr_access & kabi::kAccessOnDemand) == 0) return 0;
  return kabi::kOdpExplicit | (paging.implicit ? kabi::kOdpImplicit : 0);
}

uint64_t Profile::DeviceCapFlags() const {
  uint64_t flags = kabi::kDeviceCurrentQpState | kabi::kDevicePortActiveEvent |
                   kabi::kDeviceSysImageGuid | kabi::kDeviceRcRnrNakGen;
  if (max_srq != 0) flags |= kabi::kDeviceSrqResize;
  if (max_mw != 0) flags |= kabi::kDeviceWindows | kabi::kDeviceWindowsType2B;
  if (Can(kabi::kOpLocalInvalidate | kabi::kOpSendWithInvalidate))
    flags |= kabi::kDeviceMemoryManagement;
  if (Has(QpType::kXrcSend)) flags |= kabi::kDeviceXrc;
  if (GeneralOdpCaps() != 0) flags |= kabi::kDeviceOnDemandPaging;
  if (Can(kabi::kOpAtomicWrite)) flags |= kabi::kDeviceAtomicWrite;
  if ((mr_access & kabi::kAccessFlushGlobal) != 0) flags |= kabi::kDeviceFlushGlobal;
  if ((mr_access & kabi::kAccessFlushPersistent) != 0) flags |= kabi::kDeviceFlushPersistent;
  return flags;
}

uint8_t Profile::AtomicCap() const {
  return Can(kabi::kOpCompareSwap | kabi::kOpFetchAdd) ? kabi::kAtomicHca : kabi::kAtomicNone;
}

Profile FullProfile() {
  constexpr uint32_t kDatagramPaging = kabi::kOdpSend | kabi::kOdpReceive | kabi::kOdpSrqReceive;
  constexpr uint32_t kReliablePaging = kDatagramPaging | kabi::kOdpWrite | kabi::kOdpRead |
                                       kabi::kOdpAtomic | kabi::kOdpFlush | kabi::kOdpAtomicWrite;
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
      .max_ah = 1 << 20,
      .max_mw = 1 << 20,
      .max_srq = 1 << 18,
      .max_srq_wr = 1 << 20,
      .max_srq_sge = 32,
      .max_mcast_grp = 512,  // Each takes a descriptor.
      .max_mcast_qp_attach = 256,
      .max_dm_size = 1 << 20,
      .num_comp_vectors = 4,
      .max_mtu = kabi::kMtu4096,
      .operations = OperationsOf(QpType::kRc),
      .mr_access = kabi::kAccessKnown & ~kabi::kAccessOptional,
      .qp_types =
          QpTypeBit(QpType::kRc) | QpTypeBit(QpType::kUc) | QpTypeBit(QpType::kUd) | kXrcTypes,
      .paging = {.implicit = true,
                 .rc = kReliablePaging,
                 .uc = kDatagramPaging | kabi::kOdpWrite,
                 .ud = kDatagramPaging,
                 .xrc = kReliablePaging & ~kabi::kOdpReceive},
      .timestamps = true,
      .parent_domains = true,
      .extended_cq = true,
      .extended_qp = true,
  };
}

Profile ThroughStockProvider(Profile profile) {
  profile.max_dm_size = 0;
  profile.qp_types &= ~kXrcTypes;
  profile.paging.xrc = 0;
  profile.timestamps = false;
  return profile;
}

uint64_t OperationsOf(QpType type) {
  constexpr uint64_t kDatagram = kabi::kOpSend | kabi::kOpSendWithImm;
  constexpr uint64_t kConnected = kDatagram | kabi::kOpWrite | kabi::kOpWriteWithImm |
                                  kabi::kOpLocalInvalidate | kabi::kOpBindWindow;
  switch (type) {
    case QpType::kUd:
      return kDatagram;
    case QpType::kUc:
      return kConnected;
    case QpType::kRc:
    case QpType::kXrcSend:
      return kConnected | kabi::kOpSendWithInvalidate | kabi::kOpRead | kabi::kOpCompareSwap |
             kabi::kOpFetchAdd | kabi::kOpFlush | kabi::kOpAtomicWrite;
    default:
      return 0;
  }
}

std::optional<Profile> BuiltInProfile(std::string_view name) {
  if (name == "full") return FullProfile();
  return std::nullopt;
}

}  // namespace urxe
