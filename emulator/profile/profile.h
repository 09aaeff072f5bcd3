// What a device can do, as a value. Each field is read at the place that enforces it.
#ifndef URXE_EMULATOR_PROFILE_PROFILE_H_
#define URXE_EMULATOR_PROFILE_PROFILE_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "kabi/verbs.h"

namespace urxe {

constexpr uint32_t QpTypeBit(kabi::QpType type) {
  return type <= kabi::QpType::kXrcReceive ? 1U << static_cast<int>(type) : 0;
}

// On-demand paging. Each transport has the operations, kabi::kOdp*, that may use such memory.
struct Paging {
  uint32_t Of(kabi::QpType type) const;

  bool implicit;
  uint32_t rc;
  uint32_t uc;
  uint32_t ud;
  uint32_t xrc;
};

// Plain data: the processes of a run share it in memory. Limits count per process.
struct Profile {
  uint32_t vendor_id;
  uint32_t vendor_part_id;

  uint32_t max_pd;
  uint32_t max_mr;
  uint64_t max_mr_size;
  uint32_t max_cq;
  uint32_t max_cqe;
  uint32_t max_qp;
  uint32_t max_qp_wr;
  uint32_t max_sge;
  uint32_t max_sge_rd;
  uint32_t max_inline_data;
  uint32_t max_msg_sz;
  uint32_t max_qp_rd_atom;       // As responder.
  uint32_t max_qp_init_rd_atom;  // As requester.
  uint32_t max_ah;
  uint32_t max_mw;
  uint32_t max_srq;
  uint32_t max_srq_wr;
  uint32_t max_srq_sge;
  uint32_t max_mcast_grp;
  uint32_t max_mcast_qp_attach;
  uint32_t max_dm_size;
  uint32_t num_comp_vectors;
  uint8_t max_mtu;

  uint64_t operations;  // kabi::kOp*: what can be posted, and what a peer may send.
  uint32_t mr_access;   // kabi::kAccess*: what a registration may ask for.
  uint32_t qp_types;    // QpTypeBit
  Paging paging;
  bool timestamps;
  bool parent_domains;
  bool extended_cq;  // ibv_create_cq_ex
  bool extended_qp;  // ibv_wr_*

  bool Can(uint64_t wanted) const { return (operations & wanted) == wanted; }
  bool Has(kabi::QpType type) const { return (qp_types & QpTypeBit(type)) != 0; }
  uint64_t DeviceCapFlags() const;
  uint64_t GeneralOdpCaps() const;
  uint8_t AtomicCap() const;
};

// Everything that urxe can do.
Profile FullProfile();

// Leaves out what the stock rxe provider has no way to ask for.
Profile ThroughStockProvider(Profile profile);

// What the transport can carry on any device, as kabi::kOp*.
uint64_t OperationsOf(kabi::QpType type);

std::optional<Profile> BuiltInProfile(std::string_view name);

}  // namespace urxe

#endif  // URXE_EMULATOR_PROFILE_PROFILE_H_
