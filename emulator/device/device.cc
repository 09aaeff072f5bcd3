#include "emulator/device/device.h"

#include <endian.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "kabi/verbs.h"

namespace urxe::device {

Result<Quota::Share> Quota::Take(uint32_t amount) {
  if (uint64_t{used_} + amount > limit_)
    return Refuse(ENOMEM, "the process has reached {} {}", name_, limit_);
  used_ += amount;
  return Share(this, {amount});
}

Device::Device(const RunState& run, DeviceState& state)
    : domains("max_pd", state.profile.max_pd),
      regions("max_mr", state.profile.max_mr),
      completion_queues("max_cq", state.profile.max_cq),
      queue_pairs("max_qp", state.profile.max_qp),
      receive_queues("max_srq", state.profile.max_srq),
      windows("max_mw", state.profile.max_mw),
      destinations("max_ah", state.profile.max_ah),
      device_memory("max_dm_size", state.profile.max_dm_size),
      run_(run),
      state_(state),
      stripe_(getpid()) {}

ib_uverbs_ex_query_device_resp Device::Describe(const Profile& profile) const {
  constexpr uint64_t kClockKilohertz = 1'000'000;
  return {
      .base = {.node_guid = htobe64(state_.guid),
               .sys_image_guid = htobe64(state_.guid),
               .max_mr_size = profile.max_mr_size,
               .page_size_cap = 0xfffff000,
               .vendor_id = profile.vendor_id,
               .vendor_part_id = profile.vendor_part_id,
               .max_qp = profile.max_qp,
               .max_qp_wr = profile.max_qp_wr,
               .device_cap_flags = static_cast<uint32_t>(profile.DeviceCapFlags()),
               .max_sge = profile.max_sge,
               .max_sge_rd = profile.max_sge_rd,
               .max_cq = profile.max_cq,
               .max_cqe = profile.max_cqe,
               .max_mr = profile.max_mr,
               .max_pd = profile.max_pd,
               .max_qp_rd_atom = profile.max_qp_rd_atom,
               .max_res_rd_atom = profile.max_qp * profile.max_qp_rd_atom,
               .max_qp_init_rd_atom = profile.max_qp_init_rd_atom,
               .atomic_cap = profile.AtomicCap(),
               .max_mw = profile.max_mw,
               .max_mcast_grp = profile.max_mcast_grp,
               .max_mcast_qp_attach = profile.max_mcast_qp_attach,
               .max_total_mcast_qp_attach = profile.max_mcast_grp * profile.max_mcast_qp_attach,
               .max_ah = profile.max_ah,
               .max_srq = profile.max_srq,
               .max_srq_wr = profile.max_srq_wr,
               .max_srq_sge = profile.max_srq_sge,
               .max_pkeys = 1,
               .local_ca_ack_delay = 15,
               .phys_port_cnt = 1},
      .odp_caps = {profile.GeneralOdpCaps(),
                   {profile.paging.rc, profile.paging.uc, profile.paging.ud}},
      .timestamp_mask = profile.timestamps ? UINT64_MAX : 0,
      .hca_core_clock = profile.timestamps ? kClockKilohertz : 0,
      .device_cap_flags_ex = profile.DeviceCapFlags(),
      .max_dm_size = profile.max_dm_size,
      .xrc_odp_caps = profile.paging.xrc,
  };
}

Result<ib_uverbs_query_port_resp> Device::QueryPort(uint8_t port) const {
  if (auto valid = CheckPortNumber(port); !valid) return Pass(valid);
  return ib_uverbs_query_port_resp{
      .port_cap_flags = kabi::kPortCmSupported | kabi::kPortIpBasedGids,
      .max_msg_sz = Abilities().max_msg_sz,
      .qkey_viol_cntr =
          static_cast<uint32_t>(state_.counters.Total(transport::Counter::kQkeyViolations)),
      .gid_tbl_len = static_cast<uint32_t>(Port().gids.size()),
      .pkey_tbl_len = 1,
      .state = Port().State(),
      .max_mtu = Abilities().max_mtu,
      .active_mtu = Port().ActiveMtu(Abilities()),
      .max_vl_num = 1,
      .active_width = PortState::kWidth,
      .active_speed = PortState::kSpeed,
      .phys_state = Port().PhysicalState(),
      .link_layer = kabi::kLinkLayerEthernet,
      .flags = kabi::kPortGrhRequired,
  };
}

void Device::Explain(std::optional<wire::Qpn> qp, std::string_view text) const {
  if (!run_.explain) return;
  const std::string subject = qp ? fmt::format(" qp {:#x}", Value(*qp)) : "";
  const std::string line = fmt::format("{}{}: {}\n", state_.name.data(), subject, text);
  // One write, so that the lines of several processes do not mingle.
  std::ignore = write(STDERR_FILENO, line.data(), line.size());
}

void Device::Explain(std::optional<wire::Qpn> qp, std::string_view verb,
                     const Refusal& refusal) const {
  const char* name = strerrorname_np(refusal.error);
  Explain(qp,
          fmt::format("{} refused ({}): {}", verb, name != nullptr ? name : "?", refusal.cause));
}

Result<> CheckPortNumber(uint32_t port) {
  if (port != PortState::kNumber)
    return Refuse(EINVAL, "there is no port {}; the only one is 1", port);
  return {};
}

}  // namespace urxe::device
