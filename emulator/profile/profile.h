// What a device can do, as a value. Each field is read at the place that enforces it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "emulator/os/result.h"
#include "emulator/profile/capability.h"

namespace urxe {

// For each transport, the operations (kabi::kOdp*) that can use memory that is paged on demand.
struct Paging {
  static uint32_t Paging::*Of(kabi::QpType type) {
    if (type == kabi::QpType::kRc) return &Paging::rc;
    if (type == kabi::QpType::kUc) return &Paging::uc;
    return type == kabi::QpType::kUd ? &Paging::ud : &Paging::xrc;
  }
  bool operator==(const Paging&) const = default;

  uint32_t rc;
  uint32_t uc;
  uint32_t ud;
  uint32_t xrc;
};

// Where a real device departs from the rules, or from what is convenient.
struct Quirks {
  // A QP is created whatever its send_ops_flags, and a request for an operation that the device
  // lacks is posted. It then completes with LOC_QP_OP_ERR.
  bool late_operation_check;
  // Without ODP, such a registration gives EINVAL and not EOPNOTSUPP.
  bool odp_flag_invalid;
  // IBV_ACCESS_FLUSH_PERSISTENT gives EINVAL outside persistent memory, for which a shared mapping
  // of a file stands in.
  bool flush_needs_persistent_memory;
  // An MR with IBV_ACCESS_REMOTE_ATOMIC or IBV_ACCESS_MW_BIND gives EOPNOTSUPP.
  bool no_atomic_or_bind_access;
  // With the quirk above, the errno is EINVAL.
  bool atomic_or_bind_access_invalid;
  // An MR without IBV_ACCESS_UNORDERED gives EOPNOTSUPP.
  bool unordered_only;
  // Registered pages count against `ulimit -l`, even for root. More gives ENOMEM.
  bool memlock_limit;
  // They also count against a limit that was lowered inside the run, without CAP_IPC_LOCK.
  bool lowered_memlock_limit;
  // A writable MR on a shared mapping of an ordinary file gives EFAULT, as since Linux 6.5.
  bool no_writable_file_pins;
  // ibv_rereg_mr gives the MR new keys, unless only its PD or its rights of access change.
  bool rereg_changes_keys;
  // A request keeps its slot until its completion has been polled; an unsignalled one, until a
  // later one's has. Without this, the slot is free as soon as the request has ended.
  bool slots_freed_at_poll;
  // A QP's completions stay in its CQs when it is reset or destroyed.
  bool completions_outlive_qp;
  // The fields of a completion that verbs leave undefined hold junk.
  bool junk_in_undefined_fields;
  // A QP with max_send_wr 0 gives EINVAL.
  bool needs_send_queue;
  // A receive with no SGE gives EINVAL.
  bool needs_receive_sge;
  // A send that is unsignalled, solicited or fenced gives EINVAL.
  bool plain_sends_only;
  // Posting to a QP that the program has moved to ERR gives EINVAL. Others flush the request.
  bool no_posting_in_error;
  // LOCAL_INV is refused, though SEND_WITH_INV works.
  bool no_local_invalidate;
  // A READ with IBV_SEND_FENCE completes with LOC_QP_OP_ERR.
  bool no_fenced_read;
  // A READ with IBV_SEND_INLINE gives EINVAL, where others complete it in error.
  bool inline_read_invalid;
  // Inline data beyond the path MTU gives EINVAL.
  bool inline_within_mtu;
  // Posting checks only that a request fits, and gives ENOMEM if not. An operation that the QP's
  // type lacks completes with LOC_QP_OP_ERR. ibv_post_send takes each SGE of an atomic for 8 bytes.
  bool mlx5_posting;
  // A path MTU above the port's active MTU gives EINVAL. Others lose the packets that are too long.
  bool path_mtu_within_active;
  // The connection manager does not use the device.
  bool no_connection_manager;
  // SGEs and inline data share their place in a WQE, so the larger sets both limits.
  bool rxe_wqe_sizing;
  // A QP's queues are sized as ConnectX-3's are.
  bool mlx4_wqe_sizing;
  // Or as a later ConnectX's. max_qp_wr then counts a send queue's 64-byte blocks.
  bool mlx5_wqe_sizing;
  // Inline data and SGEs are rounded as HiSilicon's driver does.
  bool hns_wqe_sizing;
  // With the quirk above, only the SGEs size a WQE, and an inline send that does not fit gives
  // EINVAL.
  bool inline_ignored_in_wqe_size;
};

// What the queries say beyond, or instead of, what the device does.
struct Advertised {
  // The bits of device_cap_flags that no capability stands for. The others are ignored.
  uint32_t device_cap_flags;
  Capabilities claimed;  // Advertised, though the device lacks them.
  Capabilities hidden;   // Not advertised, though the device has them.
  std::optional<Paging> paging;
  std::optional<uint32_t> max_mw;
  bool atomic_glob;  // ATOMIC_GLOB in place of ATOMIC_HCA.
};

// What a queue holds, given what was asked for.
enum class QueueRounding : uint8_t { kNone, kPowerOfTwo, kPowerOfTwoLessOne };

enum class GidLayout : uint8_t {
  kPlain,   // One RoCE v2 entry for each of the port's.
  kPaired,  // Two, as on ConnectX: RoCE v1 at the even index, and v2 after it.
};

enum class LinkLayer : uint8_t { kEthernet, kInfiniBand };

// The driver whose names hw_counters has.
enum class HwCounters : uint8_t { kUrxe, kRxe, kMlx5, kMlx4, kIrdma, kEfa, kHns, kMana, kNone };

// Plain data: the processes of a run share it in memory. Limits count for the host, and those of a
// capability that the device lacks mean nothing.
struct Profile {
  static constexpr uint32_t kMostGids = 64;
  static constexpr uint32_t kMostPkeys = 1024;  // Each is a file in sysfs.
  static constexpr uint32_t kMostPorts = 2;

  bool Has(Capabilities wanted) const { return capabilities.Has(wanted); }
  bool IsInfiniBand() const { return link_layer == LinkLayer::kInfiniBand; }
  // EOPNOTSUPP unless it has them all.
  Result<> Require(Capabilities wanted) const {
    if (Has(wanted)) return {};
    return Refuse(EOPNOTSUPP, "the device lacks {}", (wanted - capabilities).Text());
  }
  // The same for the access flags of an MR, with the errno that the quirks give.
  Result<> RequireForAccess(uint32_t access) const;
  // Also removes the capabilities that depend on them, and stops advertising them.
  void Remove(Capabilities removed);

  // The profile as the queries report it. The limits of a capability that is not advertised are 0.
  Profile AsAdvertised() const;
  // The flags that the queries report.
  uint64_t DeviceCapFlags() const;
  uint32_t PortCapFlags() const;
  std::string FirmwareText() const;
  // The entries of a queue for which `asked` were asked, and which has at most `most`.
  uint32_t Granted(uint32_t asked, uint32_t most) const;

  uint32_t vendor_id;
  uint32_t vendor_part_id;
  uint32_t hw_ver;
  uint64_t fw_ver;          // Three parts of 16 bits.
  uint16_t lid;             // On Ethernet, where it means nothing.
  uint32_t hca_core_clock;  // In kHz. Completion timestamps count its ticks.

  uint32_t max_pd;
  uint32_t max_mr;
  uint64_t max_mr_size;
  uint32_t max_cq;
  uint32_t max_cqe;
  uint32_t max_cq_period;  // Of ibv_modify_cq, in microseconds.
  uint32_t max_qp;
  uint32_t max_qp_wr;
  uint32_t max_sge;
  uint32_t max_sge_rd;
  uint32_t max_inline_data;
  uint32_t max_inline_data_ud;  // A UD QP has the lower of the two.
  uint32_t max_msg_sz;
  uint32_t max_qp_rd_atom;       // As responder.
  uint32_t max_qp_init_rd_atom;  // As requester.
  uint32_t max_res_rd_atom;      // Of all responders together; 0 is no limit.
  uint32_t max_ah;
  uint32_t max_mw;
  uint32_t max_srq;
  uint32_t max_srq_wr;
  uint32_t max_srq_sge;
  uint32_t max_mcast_grp;
  uint32_t max_mcast_qp_attach;
  uint32_t max_dm_size;
  uint32_t num_comp_vectors;
  uint8_t max_mtu;      // As enum ibv_mtu.
  uint8_t min_timeout;  // A QP's lower timeout counts as this one.

  QueueRounding queue_rounding;

  uint8_t phys_port_cnt;
  LinkLayer link_layer;
  uint64_t subnet_prefix;
  HwCounters hw_counters;
  uint16_t link_mtu;      // The longest IP packet, if the interface's MTU is not lower.
  uint16_t active_speed;  // These two are as ibv_port_attr has them: one bit each.
  uint8_t active_width;
  uint16_t max_pkeys;
  uint16_t pkey_tbl_len;  // On Ethernet, only the first entry is in use.

  GidLayout gid_layout;
  uint32_t gid_tbl_len;  // From 1 to kMostGids.

  Capabilities capabilities;
  Paging paging;
  Quirks quirks;
  Advertised advertised;
};

// Everything that urxe can do.
Profile FullProfile();

}  // namespace urxe
