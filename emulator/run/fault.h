// A failure that a run can be asked to bring about.
#ifndef URXE_EMULATOR_RUN_FAULT_H_
#define URXE_EMULATOR_RUN_FAULT_H_

#include <array>
#include <bitset>
#include <cstdint>
#include <string_view>

#include "emulator/wire/cm_message.h"

namespace urxe::run {

// What can befall packets, and then the order of stores. These are the first of kFaultSubjects.
enum class PacketFault : size_t { kDrop, kDuplicate, kReorder, kCorrupt, kDelay, kOrdering };

// After those: a send work request, which fails with a status, and verbs, which fail with an errno.
inline constexpr std::string_view kCompletion = "completion";
inline constexpr auto kFaultSubjects = std::to_array<std::string_view>({
    "drop",
    "duplicate",
    "reorder",
    "corrupt",
    "delay",
    "ordering",
    kCompletion,
    "ibv_open_device",
    "ibv_query_device",
    "ibv_query_port",
    "ibv_alloc_pd",
    "ibv_dealloc_pd",
    "ibv_reg_mr",
    "ibv_rereg_mr",
    "ibv_dereg_mr",
    "ibv_advise_mr",
    "ibv_alloc_mw",
    "ibv_dealloc_mw",
    "ibv_alloc_dm",
    "ibv_reg_dm_mr",
    "ibv_free_dm",
    "ibv_create_ah",
    "ibv_destroy_ah",
    "ibv_open_xrcd",
    "ibv_close_xrcd",
    "ibv_create_comp_channel",
    "ibv_create_cq",
    "ibv_resize_cq",
    "ibv_modify_cq",
    "ibv_req_notify_cq",
    "ibv_destroy_cq",
    "ibv_create_srq",
    "ibv_modify_srq",
    "ibv_query_srq",
    "ibv_destroy_srq",
    "ibv_create_qp",
    "ibv_open_qp",
    "ibv_modify_qp",
    "ibv_query_qp",
    "ibv_destroy_qp",
    "ibv_attach_mcast",
    "ibv_detach_mcast",

    "ibv_post_send",
    "ibv_post_recv",
    "ibv_post_srq_recv",
    "rdma_create_id",
    "rdma_bind_addr",
    "rdma_resolve_addr",
    "rdma_resolve_route",
    "rdma_listen",
    "rdma_connect",
    "rdma_accept",
    "rdma_reject",
    "rdma_disconnect",
    "rdma_set_option",
    "rdma_join_multicast",
    "rdma_migrate_id",
});

// Packets are of the kind that their opcode is, except these.
inline constexpr size_t kNakKind = 256;
inline constexpr size_t kRnrNakKind = 257;
inline constexpr size_t kFirstCmKind = 258;
inline constexpr size_t kPacketKinds = kFirstCmKind + wire::kCmKinds;
using PacketKinds = std::bitset<kPacketKinds>;

struct Fault {
  static constexpr size_t kLastNthQp = 1024;

  bool Is(PacketFault packet_fault) const { return subject == static_cast<size_t>(packet_fault); }
  bool IsOnPackets() const { return subject < static_cast<size_t>(PacketFault::kOrdering); }
  bool IsOnPosting() const { return kFaultSubjects[subject].starts_with("ibv_post_"); }
  // Whether the seed has a say in it.
  bool IsRandom() const {
    return chance < 1 || Is(PacketFault::kReorder) || Is(PacketFault::kCorrupt) ||
           Is(PacketFault::kOrdering);
  }

  size_t subject;       // In kFaultSubjects.
  int64_t outcome = 0;  // An errno, a status, or a delay in nanoseconds.
  double chance = 1;
  uint64_t nth = 0;  // Of its matches, from 1; 0 is every one.

  // The packets that it matches. Of the two ways to name a QP, 0 is not used.
  PacketKinds kinds = PacketKinds().set();
  wire::Qpn qpn{};
  uint64_t nth_qp = 0;  // In the order that the run creates them.

  std::array<char, 128> text{};  // As it was written.
};

}  // namespace urxe::run

#endif  // URXE_EMULATOR_RUN_FAULT_H_
